"""How a single file, or a copy of a result, gets onto the disk."""

import os
import subprocess
import sys

import pytest

import fimdist
from fimdist.errors import TooLarge
from fimdist.runtime import disk
from fimdist.store import room


@pytest.fixture(scope="module")
def itemsets():
    return fimdist.mine([["a", "b"], ["a"]], min_count=1)


@pytest.mark.skipif(os.name != "posix", reason="it needs modes and links")
def test_an_overwrite_keeps_the_mode_and_a_link(itemsets, tmp_path):
    itemsets.write(file := tmp_path / "x.csv")
    file.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(file)
    itemsets.rules(out=link, overwrite=True)
    assert file.read_text().startswith("antecedent")
    assert (file.stat().st_mode & 0o777, link.is_symlink()) == (0o600, True)


def test_a_file_is_whole_on_the_disk_before_it_gets_its_name(itemsets, tmp_path, monkeypatch):
    file, flushed = tmp_path / "x.csv", []
    monkeypatch.setattr(os, "fsync", lambda fd: flushed.append((os.fstat(fd), file.exists())))
    itemsets.write(file)
    state, was_named = flushed[0]
    assert (state.st_ino, state.st_size) == (file.stat().st_ino, file.stat().st_size)
    assert not was_named


def test_the_draft_of_a_killed_run_goes_with_the_next_one(itemsets, tmp_path):
    script = """
import os, sys
from fimdist.results.export.destination import SingleFile
with SingleFile.at(sys.argv[1], overwrite=False).open():
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "x.csv"], check=True)
    assert len(list(tmp_path.iterdir())) == 1
    itemsets.write(tmp_path / "x.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["x.csv"]


def test_a_file_url_is_decoded_for_input_and_out(tmp_path):
    (folder := tmp_path / "a b").mkdir()
    (folder / "é.csv").write_text("tea,jam\ntea\n")
    for source, out in [("é.csv", "r"), ("*.csv", "r.txt")]:
        fimdist.mine((folder / source).as_uri(), min_count=1, out=(folder / out).as_uri())
    assert len(fimdist.load(folder / "r")) == len((folder / "r.txt").read_text().splitlines()) == 3
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize("out", ["x.csv", "x.parquet", "folder"])
def test_a_copy_that_cannot_fit_is_refused_before_it_is_written(tmp_path, monkeypatch, out):
    billion = fimdist.mine([list(range(30))], min_count=1, max_itemsets=None)
    for module in (room, disk):
        monkeypatch.setattr(module, "free_bytes", lambda place: 10**8)
    with pytest.raises(TooLarge, match="GiB"):
        billion.write(tmp_path / out)
    assert not list(tmp_path.iterdir())
    fimdist.mine([list(range(15))], min_count=1).write(tmp_path / out)
