"""Whatever is reused has been verified, and whatever is damaged is redone."""

import os
import shutil
from pathlib import Path

import pytest

import fimdist
from fimdist.errors import FimdistWarning, InputError
from fimdist.runtime.locations import locate
from fimdist.store.damage import damaged_part
from fimdist.store.manifest import MANIFEST
from tests.store.jobs import interrupt, make, read

BASKETS = [["milk", "bread"], ["milk", "bread", "tea"], ["milk"], ["tea"]]


def flipped(data, bit):
    return (int.from_bytes(data, "little") ^ 1 << bit % (8 * len(data))).to_bytes(
        len(data), "little"
    )


def flip_in_a_page(file):
    file.write_bytes(flipped(file.read_bytes(), 8 * 30))


def flip_in_the_footer(file):
    file.write_bytes(flipped(file.read_bytes(), -8 * 40))


def cut_short(file):
    file.write_bytes(file.read_bytes()[:9])


DAMAGE = [flip_in_a_page, flip_in_the_footer, cut_short, lambda file: file.delete_file()]


def first_part(folder):
    return next(folder / name for name in folder.names() if name.startswith("part-"))


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_part_of_an_unfinished_run_is_redone(tmp_path, damage, resources):
    interrupt(tmp_path / "out", [1], after=1, resources=resources)
    damage(first_part(locate(tmp_path / ".out.fimdist/parts")))
    with pytest.warns(FimdistWarning, match="starts anew"):
        assert make(tmp_path / "out", [1]).tasks_resumed == 0
    assert read(tmp_path / "out") == [1]


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_result_is_redone(place, damage, overwrite):
    make(place("out"), [1, 2])
    damage(first_part(locate(place("out"))))
    with pytest.warns(FimdistWarning, match="redone"):
        assert make(place("out"), [1, 2], overwrite=overwrite).tasks == 2
    assert read(place("out")) == [1, 2]
    assert make(place("out"), [1, 2]) is None


def test_a_damaged_manifest_is_replaced_only_with_overwrite(place):
    make(place("out"), [1, 2])
    flip_in_a_page(locate(place("out")) / MANIFEST)
    with pytest.raises(InputError, match=r"is damaged.*overwrite=True"):
        make(place("out"), [1, 2])
    make(place("out"), [1, 2], overwrite=True)
    assert read(place("out")) == [1, 2]


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: os.truncate(file, 9)])
def test_a_journal_counts_only_up_to_its_first_bad_entry(tmp_path, damage):
    interrupt(tmp_path / "out", [1, 2, 3, 4], after=3)
    damage(sorted(tmp_path.glob(".*/journal/*"))[1])
    assert make(tmp_path / "out", [1, 2, 3, 4]).tasks_resumed == 1
    assert read(tmp_path / "out") == [1, 2, 3, 4]


@pytest.mark.parametrize("damage", [flip_in_a_page, cut_short])
def test_a_part_of_format_version_1_is_checked_by_reading_it(tmp_path, damage):
    stored = Path(__file__).parents[1] / "results/version-1/itemsets"
    part = first_part(folder := locate(shutil.copytree(stored, tmp_path / "copy")))
    assert damaged_part(folder, {part.name: None}) is None
    damage(part)
    assert damaged_part(folder, {part.name: None}) == part.name


def test_no_flipped_bit_in_a_part_changes_the_rows_that_are_read(tmp_path):
    itemsets = fimdist.mine(BASKETS, min_count=1, workers=1, out=tmp_path / "out")
    rows, part = itemsets.to_arrow(), first_part(locate(tmp_path / "out"))
    good, noticed = part.read_bytes(), 0
    for bit in range(0, 8 * len(good), 11):
        part.write_bytes(flipped(good, bit))
        try:
            assert itemsets.to_arrow() == rows, bit
        except InputError:
            noticed += 1
    assert noticed > len(good) // 8


def test_load_notices_any_flipped_bit_in_a_small_result(tmp_path):
    """Parquet has no checksum for a page's header, where one bit can name another encoding."""
    fimdist.mine(BASKETS, min_count=1, workers=1, out=tmp_path / "out")
    good = (part := first_part(locate(tmp_path / "out"))).read_bytes()
    for bit in range(0, 8 * len(good), 23):
        part.write_bytes(flipped(good, bit))
        with pytest.raises(InputError, match="changed its part"):
            fimdist.load(tmp_path / "out")
