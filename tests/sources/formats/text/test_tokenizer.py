"""The tokenizer against Python's csv module, wherever the file is cut."""

import csv
import io
import os
import random
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fimdist.core.labels.interner import Interner, Spans
from fimdist.errors import InputError
from fimdist.sources.formats.file import copy_to_file
from fimdist.sources.formats.text import lines
from fimdist.sources.formats.text.lines import Extent
from fimdist.sources.formats.text.tokenizer import tokenize

CELLS = st.text('ab1 ,;\t"\r\né漢🛒', max_size=6) | st.text("xy", min_size=60, max_size=70)


def tokens(text, sep, parts=1, chunk_bytes=1 << 16):
    file = copy_to_file([text if isinstance(text, bytes) else text.encode()], "text")
    found = []
    for extent in Extent.whole(file, None)._replace(quoted_by=sep).split(parts):
        for rows in tokenize(extent, sep, chunk_bytes, padded=False):
            spans = zip(rows.cells.starts, rows.cells.ends, strict=True)
            cells = [bytes(rows.cells.text[start:end]).decode() for start, end in spans]
            found += [cells[start:end] for start, end in pairwise(rows.offsets)]
    return found


def by_csv(text, sep):
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=sep, skipinitialspace=True, strict=True
    )
    rows = ([cell.strip() for cell in row] for row in reader)
    return [row for row in rows if any(row)]


@settings(max_examples=150)
@given(
    rows=st.lists(st.lists(CELLS, max_size=4), max_size=6),
    sep=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    chunk_bytes=st.integers(1, 80),
)
def test_agrees_with_csv_at_every_cut(rows, sep, quoting, ending, chunk_bytes):
    text = ""
    for row in rows:
        csv.writer(line := io.StringIO(), delimiter=sep, quoting=quoting).writerow(row)
        text += line.getvalue().removesuffix("\r\n") + ending
    for parts in (1, 2, 3, 7, len(text.encode()) + 1):
        assert tokens(text, sep, parts, chunk_bytes) == by_csv(text, sep)


@settings(max_examples=400)
@given(text=st.text('a,"\n\ré', max_size=24), parts=st.integers(1, 24), size=st.integers(1, 30))
def test_accepts_and_refuses_the_same_text_as_csv(text, parts, size):
    try:
        expected = by_csv(text, ",")
    except csv.Error:
        with pytest.raises(InputError, match="quote"):
            tokens(text, ",", parts, size)
    else:
        assert tokens(text, ",", parts, size) == expected


@given(st.text("12 \t\r\n", max_size=200), st.integers(1, 50))
def test_spaces_and_tabs_separate_like_split(text, parts):
    assert tokens(text, " ", parts) == [line.split() for line in text.splitlines() if line.split()]


def test_a_quoted_file_is_really_split():
    file = copy_to_file([b'"a","b\nc"\n' * 1000], "text")
    extents = Extent.whole(file, None)._replace(quoted_by=",").split(4)
    counts = [sum(len(r.starts) for r in tokenize(e, ",", 999, padded=False)) for e in extents]
    assert sum(counts) == 1000 and min(counts) > 240


@pytest.mark.parametrize("parts", [1, 5])
def test_a_quoted_cell_has_a_limit_wherever_it_lies(parts):
    text = "a,b\n" * 9 + '"' + "x\n" * (lines.MAX_QUOTED_BYTES // 2) + '"\n'
    with pytest.raises(InputError, match="quote"):
        tokens(text, ",", parts)


@given(st.lists(st.text("ab\0", max_size=9) | st.text("a", max_size=140)))
def test_interner_numbers_strings_by_first_appearance(strings):
    interner = Interner(expected=1)
    numbers = interner.add(Spans.of(pa.array(strings, pa.string())))
    distinct = list(dict.fromkeys(strings))
    assert interner.strings().to_pylist() == distinct
    assert [distinct[number] for number in numbers] == strings


def test_interner_grows_and_tells_apart_strings_that_differ_in_any_byte():
    strings = [f"{'x' * at}{n}{'x' * (150 - at)}" for at in range(150) for n in range(300)]
    numbers = Interner().add(Spans.of(pa.array(strings * 2)))
    assert numbers.tolist() == list(range(len(strings))) * 2


def test_interner_in_a_table_too_large_for_the_cache():
    values = np.random.default_rng(0).integers(150_000, size=400_000)
    strings = pa.array(values).cast(pa.string())
    interner = Interner()
    numbers = interner.add(Spans.of(strings))
    assert interner.strings() == strings.unique()
    assert interner.strings().take(numbers) == strings


def fuzz(cases):
    """Any bytes give rows or an InputError, and the same rows however they are cut."""
    rng = random.Random(0)
    for _ in range(cases):
        alphabet = rng.choice(
            [b',\n"a', b' \t\r\n"a\0', b',,,,,,,"', b"aaaaaaaaaaa,\n", b'"",\n', b"a\xc3\xa9\n,"]
        )
        text = bytes(rng.choices(alphabet, k=rng.choice([1, 63, 64, 65, 128, rng.randrange(700)])))
        sep, outcomes = rng.choice(", \t"), []
        for parts, size in ((1, 1 << 16), (rng.randint(2, 9), rng.randint(1, 200))):
            try:
                outcomes.append(tokens(text, sep, parts, size))
            except InputError:
                outcomes.append(None)
        assert outcomes[0] == outcomes[1], text
        cells = pa.array([cell for row in outcomes[0] or [] for cell in row], pa.string())
        Interner(expected=1).add(Spans.of(cells))
        assert Spans.of(cells).strings() == cells


def test_fuzz_with_bounds_checks():
    script = "from tests.sources.formats.text.test_tokenizer import fuzz; fuzz(500)"
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, check=True
    )
