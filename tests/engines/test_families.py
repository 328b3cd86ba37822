"""Spelling out families, against a listing of their subsets."""

from collections import Counter
from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fimdist.core.coded import Lists
from fimdist.engines.families import Decoder, Families, count_members

N_ITEMS = 40
CODES = np.random.RandomState(1).permutation(N_ITEMS).astype(np.uint32)


@st.composite
def a_family(draw):
    """Its items, which may be more than a vector holds, and how many of them are optional."""
    items = draw(st.permutations(range(N_ITEMS)))[: draw(st.integers(1, 20))]
    return items, draw(st.integers(0, min(5, len(items) - 1)))


def members_of(items, optional, lengths):
    core, extensions = items[: len(items) - optional], items[len(items) - optional :]
    subsets = (chosen for n in range(optional + 1) for chosen in combinations(extensions, n))
    members = (tuple(sorted(CODES[[*core, *chosen]].tolist())) for chosen in subsets)
    return [member for member in members if lengths[0] <= len(member) <= lengths[1]]


@given(
    listed=st.lists(a_family(), min_size=1, max_size=6),
    lengths=st.sampled_from([(1, 100), (4, 100), (1, 6), (15, 17)]),
    max_codes=st.sampled_from([1, 30, 10_000]),
)
def test_each_wanted_member_comes_once_and_sorted(listed, lengths, max_codes):
    items, optional = zip(*listed, strict=True)
    offsets = np.cumsum([0, *map(len, items)], dtype=np.int32)
    lists = Lists(offsets, np.concatenate(items).astype(np.uint32))
    families = Families(lists, np.uint32(optional), np.arange(len(listed)))
    found = [
        (int(count), tuple(codes[offsets[at] : offsets[at + 1]].tolist()))
        for (offsets, codes), counts, _ in Decoder(CODES, *lengths).expand(families, max_codes)
        for at, count in enumerate(counts)
    ]
    members = [members_of(*family, lengths) for family in listed]
    assert sorted(found) == sorted((n, each) for n, own in enumerate(members) for each in own)
    for (own_items, n), own in zip(listed, members, strict=True):
        assert dict(count_members(len(own_items) - n, n, *lengths)) == Counter(map(len, own))
