from pathlib import Path

import pytest

from fimdist.errors import OptionError
from fimdist.runtime import locations as files
from fimdist.runtime.locations import locate, redact


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("s3://key:secret@shop/a", "s3://shop/a"),
        ("s3://key:se/cr+et@shop/a@b", "s3://shop/a@b"),
        ("sftp://me:p@ss@host/a", "sftp://host/a"),
        ("https://token@host/a?sig=secret&b=1 failed", "https://host/a failed"),
        ("s3://shop/to=a@b/part-?.parquet", "s3://shop/to=a@b/part-?.parquet"),
        ("/data/a@b:c.csv", "/data/a@b:c.csv"),
    ],
)
def test_redaction_removes_credentials_and_nothing_else(text, safe):
    assert redact(text) == safe


def test_local_paths_become_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert locate("a b/") == locate(Path("a b")) == locate(f"file://{tmp_path}/a b")
    assert str(locate("a b")) == (tmp_path / "a b").as_posix()


def test_other_schemes_go_through_fsspec():
    file = locate("memory://folder") / "a"
    file.write_bytes(b"hello")
    assert (file.read_bytes(), file.parent.names()) == (b"hello", ["a"])


def test_an_unknown_scheme_is_an_error_without_its_password():
    with pytest.raises(OptionError, match="cannot open nosuch://host/a") as error:
        locate("nosuch://me:secret@host/a")
    assert "secret" not in str(error.value)


def test_an_s3_location_shows_no_credentials(s3):
    file = locate(s3.url("a folder/é"))
    file.write_bytes(b"hello")
    assert file.read_bytes() == b"hello"
    assert str(file) == "s3://shop/a folder/é"
    assert "key" not in repr(file)


@pytest.mark.parametrize("limit", [4, 5])
def test_a_file_too_large_for_the_store_to_copy_is_streamed(s3, monkeypatch, limit):
    monkeypatch.setattr(files, "_LARGEST_COPY_BYTES", limit)
    monkeypatch.setattr(files, "_COPY_CHUNK_BYTES", 2)
    folder = locate(s3.url(f"copy-{limit}"))
    (folder / "a").write_bytes(b"hello")
    (folder / "a").copy_to(folder / "b.gz")
    (folder / "b.gz").move_to(folder / "c")
    assert (folder.names(), (folder / "c").read_bytes()) == (["a", "c"], b"hello")


def test_a_streamed_copy_that_fails_leaves_nothing(s3, monkeypatch):
    def fail_halfway(source, out, size):
        out.write(source.read(2))
        raise OSError("connection reset")

    monkeypatch.setattr(files, "_LARGEST_COPY_BYTES", 4)
    monkeypatch.setattr(files.shutil, "copyfileobj", fail_halfway)
    folder = locate(s3.url("failed-copy"))
    (folder / "a").write_bytes(b"hello")
    with pytest.raises(OSError, match="reset"):
        (folder / "a").move_to(folder / "b")
    assert folder.names() == ["a"]


@pytest.mark.parametrize("name", ["a b/r", "é/100%", "a%20b", "book.xlsx#one"])
def test_a_file_url_names_what_its_path_names(tmp_path, name):
    url = (tmp_path / name).as_uri()
    spellings = [url, url.replace("//", "//localhost", 1), url.replace("//", "", 1)]
    assert {locate(each) for each in spellings} == {locate(tmp_path / name)}


@pytest.mark.parametrize("key", ["at=10%3A30/a", "part-?.csv", "a+b#c", "a%20b"])
def test_a_key_is_taken_as_it_stands(s3, key):
    locate(s3.url(f"keys/{key}")).write_bytes(key.encode())
    assert (locate(s3.url("keys")) / key).read_bytes() == key.encode()


def test_a_store_that_cannot_move_copies_and_deletes(monkeypatch):
    def move(*_):
        raise NotImplementedError

    monkeypatch.setattr("pyarrow.fs.FSSpecHandler.move", move)
    folder = locate("memory://no-move")
    (folder / "a").write_bytes(b"hello")
    (folder / "a").move_to(folder / "b")
    assert (folder.names(), (folder / "b").read_bytes()) == (["b"], b"hello")


def test_the_error_of_a_request_shows_no_token(monkeypatch):
    def fail(*_):
        raise OSError("Failed: https://shop.example/box?sv=1&sig=secret Azure Error")

    monkeypatch.setattr("pyarrow.fs.FSSpecHandler.delete_file", fail)
    with pytest.raises(OSError, match=r"^Failed: https://shop.example/box Azure Error$"):
        locate("memory://box/a").delete_file()
