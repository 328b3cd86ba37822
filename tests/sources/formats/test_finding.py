"""What a folder or a glob takes in."""

import pytest

from fimdist.errors import InputError
from fimdist.sources.read import read
from tests.sources.reading import bag, baskets


@pytest.mark.parametrize("source", ["", "*", "**/*"])
@pytest.mark.parametrize(
    "other",
    [".d=1.bak/a.dat", "_tmp.d=1/a.dat", "d=1_$folder$", "d=1/.a=b.dat", "d=1/Thumbs.db"],
)
def test_hidden_folders_and_markers_are_skipped(write, tmp_path, source, other):
    write("1 2\n", "d=1/a.dat")
    write("1 3\n", "_d=2/a.dat")
    write("8 9\n", other)
    assert baskets(tmp_path / source) == bag(["12", "13"])


@pytest.mark.parametrize("source", ["", "*.dat", "**/*.dat"])
@pytest.mark.parametrize("target", ["gone.dat", "b.dat"])
def test_a_broken_link_is_an_error(write, tmp_path, source, target):
    write("1 2\n", "a.dat")
    (tmp_path / "b.dat").symlink_to(tmp_path / target)
    with pytest.raises(InputError, match=r"b\.dat"):
        read(tmp_path / source)


def test_a_broken_link_that_would_not_be_read_does_no_harm(write, tmp_path):
    write("1 2\n", "a.dat")
    (tmp_path / ".#a.dat").symlink_to("gone")
    assert baskets(tmp_path) == bag(["12"])
    (tmp_path / "notes.txt").symlink_to("gone")
    assert baskets(tmp_path / "*.dat") == bag(["12"])


def test_a_link_to_its_own_folder_is_an_error(write, tmp_path):
    write("1 2\n", "a.dat")
    (tmp_path / "again").symlink_to(tmp_path)
    with pytest.raises(InputError):
        read(tmp_path)
