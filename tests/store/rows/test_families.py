from itertools import combinations, pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fimdist.core.coded import Lists
from fimdist.engines.families import Decoder, Families
from fimdist.store.rows.expansion import cut

shapes = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 6)), min_size=1, max_size=6)


@given(shapes, st.integers(1, 3), st.integers(3, 9), st.integers(1, 200))
def test_pieces_are_bounded_and_hold_every_member_once(shapes, shortest, longest, max_codes):
    lengths = [core + optional for core, optional in shapes]
    families = Families(
        Lists(
            np.cumsum([0, *lengths], dtype=np.int32),
            np.array([item for length in lengths for item in range(length)], np.uint32),
        ),
        np.array([optional for _, optional in shapes], np.uint32),
        np.arange(len(shapes)),
    )
    decoder = Decoder(np.arange(9, dtype=np.uint32), shortest, longest)
    found = []
    for piece, codes in cut(families, decoder, max_codes):
        (coded,) = decoder.expand(piece, codes)
        assert len(coded.items.codes) == codes
        assert codes <= max_codes or len(coded.counts) == 1
        members = (tuple(coded.items.codes[a:b]) for a, b in pairwise(coded.items.offsets))
        found += zip(coded.counts, members, strict=True)
    assert sorted(found) == sorted(
        (family, (*range(core), *extra))
        for family, (core, optional) in enumerate(shapes)
        for n in range(optional + 1)
        for extra in combinations(range(core, core + optional), n)
        if shortest <= core + n <= longest
    )
