"""zip and xz."""

import contextlib
import gzip
import io
import lzma
import threading
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from fimdist.errors import InputError
from fimdist.sources.read import read
from tests.sources.reading import bag, baskets

LINES = {"transaction": "order", "item": "sku"}
ORDERS = b"order,sku\n1,a\n2,a\n1,b\n"
MANY = b"".join(b"%d %d\n" % (n, n * n) for n in range(30_000))


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.xz", lzma.compress(ORDERS)),
        ("a", lzma.compress(ORDERS[:14]) + lzma.compress(ORDERS[14:])),
        ("a.zip", zipped({"a.csv": ORDERS})),
        ("a.ZIP", zipped({"d/": "", "d/a.csv": ORDERS, "__MACOSX/d/._a.csv": "x"})),
        ("a.zip", zipped({"a.csv.gz": gzip.compress(ORDERS)})),
    ],
    ids=range(5),
)
def test_one_table(write, tiny_partitions, name, content):
    assert baskets(write(content, name), **LINES) == bag(["ab", "a"])
    assert baskets(io.BytesIO(content), **LINES) == bag(["ab", "a"])


@pytest.mark.parametrize("lost", [0, 99])
def test_a_large_file_is_decompressed_ahead_by_a_thread_that_ends(write, lost):
    labels = [f"{n:0500}" for n in range(30_000)]
    packed = gzip.compress("\n".join(labels).encode(), 1)
    before, path = set(threading.enumerate()), write(packed[: len(packed) - lost], "a.gz")
    with pytest.raises(InputError, match="cannot read") if lost else contextlib.nullcontext():
        assert baskets(path, sep=",", layout="baskets") == bag([label] for label in labels)
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("save", [pq.write_table, feather.write_feather])
def test_a_columnar_file_in_a_zip_archive(write, save):
    save(pa.table({"items": [["a", "b"], ["a"]]}), stream := io.BytesIO())
    assert baskets(write(zipped({"shop": stream.getvalue()}), "a.zip")) == bag(["ab", "a"])


def test_an_encoding_applies_to_what_is_inside(write):
    path = write(zipped({"a.csv": "order,sku\n1,café\n".encode("utf-16")}), "a.zip")
    assert baskets(path, encoding="utf-16", **LINES) == bag([["café"]])


def test_members_are_named_after_a_hash_sign(write):
    members = {"d=1/a.csv": ORDERS, "d=2/a.csv": b"order,sku\n1,c\n", "README": "Our sales"}
    path = write(zipped(members), "a.zip")
    with pytest.raises(InputError, match=r"'README'; say which .*a\.zip#d=1/a\.csv"):
        read(path)
    assert baskets(f"{path}#d=2/a.csv", **LINES) == bag("c")
    assert baskets(f"{path}#*.csv", **LINES) == bag(["abc", "a"])
    assert baskets(f"{path}#*.csv", transaction=["d", "order"], item="sku") == bag(["ab", *"ac"])
    assert read(f"{path}#d=1/a.csv").fingerprint() != read(f"{path}#d=2/a.csv").fingerprint()


def test_very_many_members_are_refused(write):
    path = write(zipped({f"{n}.dat": "1" for n in range(501)}), "a.zip")
    with pytest.raises(InputError, match="at most 500 files"):
        read(f"{path}#*.dat")


def flipped(content):
    return content[:9000] + bytes([content[9000] ^ 1]) + content[9001:]


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.xz", lambda: lzma.compress(MANY)[:-99], "cannot read"),
        ("a.xz", lambda: flipped(lzma.compress(MANY)), "cannot read"),
        ("a.zip", lambda: zipped({"a": MANY})[:-99], "cannot read"),
        ("a.zip", lambda: flipped(zipped({"a": MANY})), "cannot read"),
        ("a.zip", lambda: zipped({"d/": ""}), "holds no files"),
        ("a.zip", lambda: zipped({"a.parquet": "PAR1"}), "cannot read .*a.zip#a.parquet"),
        ("a.tar.gz", lambda: gzip.compress(bytes(512)), "is an archive"),
    ],
)
def test_refuses(write, name, make, message):
    with pytest.raises(InputError, match=message):
        baskets(write(make(), name), layout="baskets")


def test_an_xz_dictionary_that_would_break_the_budget_is_refused(write):
    filters = [{"id": lzma.FILTER_LZMA2, "dict_size": 96 << 20, "mf": lzma.MF_HC3}]
    with pytest.raises(InputError, match="Memory usage limit"):
        baskets(write(lzma.compress(b"1 2\n", filters=filters), "a.xz"))
