"""Delimited text in each layout, as people and spreadsheets save it."""

import bz2
import contextlib
import csv
import gzip
import io

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fimdist.errors import InputError, OptionError
from fimdist.sources.batch import MAX_BASKET
from fimdist.sources.formats.text.lines import MAX_LINE_BYTES
from fimdist.sources.read import read
from tests.sources.reading import bag, baskets, dropped

SHOP = [
    ["whole milk", "crème fraîche"],
    ["牛乳"],
    ["whole milk", "牛乳", "rye bread"],
    ["rye bread", "whole milk"],
    ["crème fraîche", "rye bread"],
]
PRODUCTS = sorted({item for basket in SHOP for item in basket})
LINES = [[f"#{n}", "2024-01-31", item] for n, basket in enumerate(SHOP) for item in basket]
PEOPLE = [["red", "S"], ["blue", ""], ["red", "L"], ["", "S"]]
ONEHOT = [[str(int(item in basket)) for item in PRODUCTS] for basket in SHOP]
BY_POSITION = {"transaction": 1, "item": 2, "header": False}

# Each layout: its rows, the options that it needs, and the transactions.
SAMPLES = {
    "baskets": (SHOP, {}, SHOP),
    "padded": ([basket + [""] * (3 - len(basket)) for basket in SHOP], {}, SHOP),
    "long": ([["Order", "Day", "Item"], *LINES], {"transaction": "Order", "item": "Item"}, SHOP),
    "long, no header": (LINES, {"transaction": 1, "item": "3", "header": False}, SHOP),
    "onehot": ([PRODUCTS, *ONEHOT], {}, SHOP),
    "table": (
        [["colour", "size"], *PEOPLE],
        {"layout": "table"},
        [["colour=red", "size=S"], ["colour=blue"], ["colour=red", "size=L"], ["size=S"]],
    ),
}


def saved(rows, sep=",", ending="\n", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=sep, lineterminator=ending, quoting=quoting).writerows(rows)
    return text.getvalue()


FORMS = {
    "clean": saved,
    "semicolons": lambda rows: saved(rows, ";"),
    "tabs": lambda rows: saved(rows, "\t"),
    "bars": lambda rows: saved(rows, "|"),
    "sep line": lambda rows: "sep=;\r\n" + saved(rows, ";"),
    "crlf": lambda rows: saved(rows, ending="\r\n"),
    "cr": lambda rows: saved(rows, ending="\r"),
    "no last line end": lambda rows: saved(rows).rstrip(),
    "byte-order mark": lambda rows: "\ufeff" + saved(rows, quoting=csv.QUOTE_ALL),
    "spaces": lambda rows: saved([[f" {cell}  " for cell in row] for row in rows]),
    "no-break spaces": lambda rows: saved(
        [[f"{cell}\xa0" if cell else "" for cell in row] for row in rows]
    ),
    "space before quote": lambda rows: saved(rows, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "blank lines": lambda rows: "\n" + saved(rows, ending="\n \n"),
    "empty rows": lambda rows: saved([*rows[:3], ["", "", ""], *rows[3:], ["", ""]]),
    "empty columns": lambda rows: saved([[*row, "", ""] for row in rows]),
    "gzip": lambda rows: (
        gzip.compress(saved(rows[:2]).encode()) + gzip.compress(saved(rows[2:]).encode())
    ),
    "bzip2": lambda rows: bz2.compress(saved(rows).encode()),
    "zstd": lambda rows: pa.compress(saved(rows).encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("sample", SAMPLES)
def test_every_form_gives_the_same_transactions(write, tiny_partitions, sample, form):
    rows, options, expected = SAMPLES[sample]
    path = write(FORMS[form](rows), "my files [2]/données.csv")
    assert baskets(path, **options) == bag(expected)


@pytest.mark.parametrize(
    "title", ["Sales report\n\n", "Sales report,,\n,,\n", "# by: till, 3\n# x\n"]
)
@pytest.mark.parametrize("sample", SAMPLES)
def test_a_title_is_skipped_above_a_header_and_refused_elsewhere(write, sample, title):
    rows, options, expected = SAMPLES[sample]
    path = write(title + saved(rows))
    if sample in ("long", "onehot", "table"):
        assert baskets(path, **options) == bag(expected)
    else:
        with pytest.raises(InputError, match="title"):
            baskets(path, **options)


@pytest.mark.parametrize(
    ("text", "name", "options", "expected"),
    [
        ("1 2  3 \n\n2\t3\n", "a.dat", {}, ["123", "23"]),
        ("1 2\n1 3\n", "a.csv", {}, ["12", "13"]),
        ("a b\nb\n", "a.txt", {}, ["ab", "b"]),
        ('"a b" c\nc\n', "a.txt", {}, [["a b", "c"], "c"]),
        ("007,7,NA\n7\n", "a.csv", {}, [["007", "7", "NA"], "7"]),
        ("a,b\nb,c\nc,a\n", "a.csv", {}, ["ab", "bc", "ca"]),
        ("x,y,\na,b,c\nb,,\n", "a.csv", {}, ["xy", "abc", "b"]),
        ("0,1\n0,1\n1,1\n", "a.csv", {"layout": "onehot", "header": True}, ["1", "01"]),
        ("a,b\n", "a.csv", {"layout": "baskets"}, ["ab"]),
        (
            "oat milk\nrye bread,a\na\nb,a\nb\n",
            "a.csv",
            {},
            [["oat milk"], ["rye bread", "a"], "a", "ab", "b"],
        ),
        ("a\nb\n", "a.csv", {}, ["a", "b"]),
        ('5" nail,b\n"12"" pizza"\n', "a.csv", {}, [['5" nail', "b"], ['12" pizza']]),
        ("a;milk 1,5%\nb;a\nb;a;c\na;c\n", "a.csv", {}, [["a", "milk 1,5%"], "ab", "abc", "ac"]),
        ("#python,#go\n#go\n", "a.csv", {}, [["#python", "#go"], ["#go"]]),
        ("#python java\n@me\n", "a.txt", {}, [["#python", "java"], ["@me"]]),
        ("# note, more\n% x\n1 2\n2\n", "a.txt", {}, ["12", "2"]),
        (
            "@ITEM=1=tea, green\n@ITEM=2=x\n@ITEM=3=x\n1 2\n3 4\n",
            "a.txt",
            {},
            [["tea, green", "x"], "x4"],
        ),
        ("Item 1,Item 2\na,b\nb,\n", "a.csv", {}, ["ab", "b"]),
        (",0,1\n0,a,b\n1,b,\n", "a.csv", {}, ["ab", "b"]),
        ("things\na,b\nb\n", "a.csv", {"header": True}, ["ab", "b"]),
        ("T1,a,b\nT2,b\nT3\n", "a.csv", {"layout": "baskets", "transaction": 1}, ["ab", "b", ""]),
        ("2,a,b\n0,c\n1.0,b\n", "a.csv", {"layout": "baskets", "weight": 1}, ["ab", "ab", "b"]),
        ("#,@a,@b\n7,1,0\n8,1,1\n", "a.csv", {"transaction": "#"}, [["@a"], ["@a", "@b"]]),
        ("a,b,n\n1,0,2\n1,1,1\n", "a.csv", {"weight": "N"}, ["a", "a", "ab"]),
        (",a,b\n0,TRUE,false\n1,1.0,true\n2,0,0.0\n", "a.csv", {}, ["a", "ab", ""]),
        ("a;b\n3;0\n0,5;yes\n", "a.csv", {"layout": "onehot"}, ["a", "ab"]),
        ("id,a,b\nT1,1,0\nT2,1,1\n", "a.csv", {"transaction": "id"}, ["a", "ab"]),
        (
            "p,x\ne,x\n",
            "a.data",
            {"layout": "table", "header": False},
            [["1=p", "2=x"], ["1=e", "2=x"]],
        ),
        (
            " ORDER ;price;sku\n1;1,5;a\n1;2,5;b\n",
            "a.csv",
            {"transaction": "order", "item": "SKU"},
            ["ab"],
        ),
        ("o,i,I\n1,a,b\n", "a.csv", {"transaction": "o", "item": "I"}, ["b"]),
        ('o,note,i\n1,"x\n2,y,z",a\n', "a.csv", {"transaction": "o", "item": "i"}, ["a"]),
        ("o,i\n1,a\no,i\n1,b\n", "a.csv", {"transaction": "o", "item": "i"}, ["ab"]),
        ("{a},{b}\n{a}\n", "a.csv", {"sep": ","}, [["{a}", "{b}"], ["{a}"]]),
        ("1::5::3\n1::6::2\n", "r.dat", {"sep": ":", **BY_POSITION, "item": 3}, ["56"]),
        ("a b\nc d\ne f\ng h\ni j\n", "a.txt", {}, ["ab", "cd", "ef", "gh", "ij"]),
        ("1 1\n1 1\n", "a.txt", {}, ["1", "1"]),
        (
            '1,"tea, green"\n2,"tea, black"\n3,"wine, red"\n4,"pepper, black"\n',
            "a.csv",
            BY_POSITION,
            [["tea, green"], ["tea, black"], ["wine, red"], ["pepper, black"]],
        ),
        ("o i\n1 a\n1 b\n", "a.txt", {"transaction": "o", "item": "i"}, ["ab"]),
        ("#1,5\n2,5\n2,6\n", "a.csv", {"transaction": 1, "item": 2, "header": False}, ["5", "56"]),
    ],
)
def test_reads(write, text, name, options, expected):
    assert baskets(write(text, name), **options) == bag(expected)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\n \n,,\n", {}, "is empty"),
        ("order,item\n1,a\n1,b\n", {}, "columns are 'order', 'item'.*\n.*transaction="),
        ("Report\norder,item\n1,a\n1,b\n", {}, "cannot tell the layout"),
        ("colour,size\nred,S\nblue,\nred,L\n", {}, 'layout="table"'),
        ("1,a\n1,b\n2,a\n", {}, "header=False"),
        ("1,5\n1,7\n5,7\n", {}, "cannot tell the layout"),
        ("1,0,1\n0,1,1\n", {}, "cannot tell the layout"),
        ("order_id,item\n", {}, "cannot tell the layout"),
        ("2 0 1 0\n0 3 1 0\n1 1 0 0\n", {"sep": " "}, "cannot tell the layout"),
        ("1 0\n0 1\n1 1\n", {}, "cannot tell the layout"),
        ("user film\nann up\nann it\nbob up\nbob jaws\n", {"sep": " "}, "cannot tell the layout"),
        ("My data\n1 2 3\n1 2\n", {"sep": " "}, "may be a header or title"),
        ("Sales in May\nrye bread,tea\ntea\njam,tea\njam\n", {}, "'Sales in May'.* title"),
        ("Groceries\n" + "jam,tea\ntea\n" * 50, {}, "'Groceries'.* title"),
        ("My data\n" + "jam tea\ntea\n" * 50, {"sep": " "}, "'My data'.* title"),
        ("bread,milk,tea\n", {}, "may be a header"),
        ("bread,milk,tea\n", {"layout": "onehot"}, "is empty"),
        ("['a', 'b']\n['a']\n", {}, "brackets"),
        ("{a,b}\n{a}\n", {}, "brackets"),
        ("1::5::3\n1::6::2\n", {}, 'sep=":"'),
        ("1 2:10:5 5\n2:5:5\n", {}, "utilities"),
        ("1 -1 2 3 -1 -2\n", {}, "sequences"),
        ('1,"a,b"\n2,"b,c,a"\n3,a\n4,"c,b"\n', BY_POSITION, "'a,b' seem to hold several"),
        ("T1,a,b\nT2,a\nT3,b,c\nT4,c\n", {}, "may hold ids"),
        (
            "who,what\n" + "ann,tea\nbob,jam\n" * 4 + "bob,tea, green\n",
            {},
            "cannot tell the layout",
        ),
        ("n,A,B\n2,a,b\n1,a,\n1,b,\n", {"layout": "baskets", "header": True}, 'transaction="n"'),
        ("Items\na,b\nb\n", {}, "cannot tell"),
        ("a,b;c\nd;e,f\n", {}, "several characters may separate"),
        ("whole milk\nrye bread\n", {}, 'sep="space"'),
        ('"a,b"\n"b,c"\n', {}, 'item_sep=","'),
        ("a,b\nc\n" + '"d,e\nf\n', {}, r"data.csv, line 3: a quote opens"),
        ('a,b\r\nc\r\n"d"e,f\r\n', {}, "line 3: a quoted cell"),
        (b"a,b\nc\ncaf\xe9\n", {}, "line 3: the byte 0xE9.*encoding="),
        ("a,b\nc\n".encode("utf-16"), {}, "encoding="),
        ("tea,jam\ntea\n".encode("utf-16-le"), {}, "encoding="),
        (b"a,b\n\x81\n", {"encoding": "cp1252"}, "is not cp1252"),
        (b"PK\x03\x04", {}, "archive"),
        ("o,i\n1,a\n,b\n", {"transaction": "o", "item": "i"}, "line 3: the transaction key"),
        ("o,i\n1,a\n1,b, c\n", {"transaction": "o", "item": "i"}, "line 3: the row has more"),
        ("o,i,n\n1,a,2\n2,,1\nTotal,,3\n", {"transaction": "o", "item": "i"}, "line 4: 'Total'"),
        ("o,i,n\n-,,kg\n1,a,2\n", {"transaction": "o", "item": "i"}, "line 2: '-'.* units"),
        ("a,b\n1,0\n0,1\n1,#N/A\n", {"layout": "onehot"}, "the column 'b' holds '#N/A'"),
        ("o,i\n1,a\nTotal\n", {"transaction": "o", "item": "i"}, "line 3: the row ends"),
        ("o,i\n1,a\n", {"transaction": "o", "item": "sku"}, "no column 'sku'.*'o', 'i'"),
        ("o,Ab,aB\n1,a,b\n", {"transaction": "o", "item": "ab"}, "several columns fit"),
        ("1,a\n1,b\n", {"transaction": 1, "item": 2}, "header=False"),
        ("p,x\ne,x\np,y\n", {"layout": "table"}, "header=False"),
        ("a,a\nx,y\n", {"layout": "table"}, "2 columns named 'a'"),
        ("a,b\n1,0\n1,maybe\n", {"layout": "onehot"}, "line 3: the column 'b' holds 'maybe'"),
        ("a,b\n1,-1\n", {"layout": "onehot"}, "line 2"),
        ("TID,a,b\n1,1,0\n2,0,1\n", {"layout": "onehot"}, 'transaction="TID"'),
        ("a,n\n1,1\n1,2.5\n", {"weight": "n"}, "line 3: a weight must be a whole number"),
        ("a,n\n1,1.000\n", {"weight": "n"}, "whole number"),
        ("a,n\n1,2147483648\n", {"weight": "n"}, "whole number"),
    ],
)
def test_refuses(write, text, options, message):
    with pytest.raises(InputError, match=message):
        baskets(write(text), **options)


@pytest.mark.parametrize(
    "options",
    [{"layout": "wide"}, {"layout": "long"}, {"sep": "::"}, {"encoding": "hex"}, {"item": 1.5}],
)
def test_wrong_options(write, options):
    with pytest.raises(OptionError):
        read(write("a\n"), **options)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_named_encoding(write, encoding):
    path = write("é,b\nb\n".encode(encoding))
    assert baskets(path, encoding=encoding) == bag(["éb", "b"])


@pytest.mark.parametrize("codec", ["gzip", "bz2", "zstd"])
@pytest.mark.parametrize("lost", [1, 3000])
def test_a_truncated_archive_is_an_error(write, codec, lost):
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, codec) as stream:
        stream.write("".join(f"{n} {n * n}\n" for n in range(50_000)).encode())
    with pytest.raises(InputError, match=r"cannot read .*cut\.dat"):
        baskets(write(sink.getvalue().to_pybytes()[:-lost], "cut.dat"))


@given(
    st.lists(
        st.lists(st.sampled_from(["", "x", "b=x", "é\xa0"]), min_size=3, max_size=3), min_size=1
    )
)
def test_a_table_gives_an_item_for_each_filled_cell(write, rows):
    names = ["a", "a=b", "c"]
    path = write(saved([["n", *names], *(["7", *row] for row in rows)]))
    expected = [
        [f"{n}={cell.strip()}" for n, cell in zip(names, row, strict=True) if cell] for row in rows
    ]
    assert baskets(path, layout="table", transaction="n", header=True, sep=",") == bag(expected)


def test_an_archive_is_read_whole_across_blocks_and_long_lines(write):
    rows = [[str(n), *["7"] * (40_000 if n % 9_000 == 5 else 1)] for n in range(30_000)]
    assert baskets(
        write(gzip.compress(saved(rows, " ").encode()), "a.dat.gz"), layout="baskets"
    ) == bag(rows)


def test_padding_is_not_counted_as_dropped_but_a_gap_is(write):
    assert dropped(write("a,,b,,\na\nb,\n")) == 1


def test_an_error_deep_in_a_partition_names_its_line(write, tiny_partitions):
    path = write(b"1 2\r\n3\r\n" * 50_000 + b"\xff\r\n", "a.dat")
    with pytest.raises(InputError, match="line 100001:"):
        baskets(path)


def test_the_separator_may_first_appear_late(write):
    found = baskets(write("a\n" * 100_000 + "a;b\n"))
    assert found == {frozenset("a"): 100_000, frozenset("ab"): 1}


def test_more_labels_than_a_batch_may_hold(write):
    rows = [[f"item-{n}", "x"][: 1 + n % 2] for n in range(60_000)]
    assert baskets(write(saved(rows)), max_items=5000, layout="baskets") == bag(rows)


WORDS = [
    *',,,;\t \n\n\n\r"\0#01ab\xa0\x1f[]{}',
    "Item 1",
    "Item 2",
    "sep=;",
    "@ITEM=1=a",
    '"a":',
    "1.5",
]
OPTIONS = {
    "layout": st.sampled_from(["baskets", "onehot", "table"]),
    "header": st.booleans(),
    "sep": st.sampled_from(", "),
    "transaction": st.sampled_from([1, "a"]),
    "item": st.sampled_from([2, "b"]),
    "weight": st.sampled_from([1, 3]),
}


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS), max_size=30), st.fixed_dictionaries({}, optional=OPTIONS))
def test_any_text_gives_sound_batches_or_a_message(write, words, options):
    with contextlib.suppress(InputError, OptionError):
        assert all("" not in basket for basket in baskets(write("".join(words), "a"), **options))


def test_limits(write):
    longest = write("1\n" + "7 " * MAX_BASKET + "\n2\n", "a.dat")
    assert baskets(longest) == bag("172")
    with pytest.raises(InputError, match=r"line 2: .* at most 1,000,000 items"):
        baskets(write("1\n" + "7 " * (MAX_BASKET + 1), "a.dat"))
    with pytest.raises(InputError, match=r"line 2: .* at most 16 MiB"):
        baskets(write("1\n" + "7" * (MAX_LINE_BYTES + 1), "a.dat"))


@pytest.mark.parametrize(("first", "times"), [("ice cream", 3), ("caviar", 80)])
def test_a_rare_item_alone_on_the_first_line_is_a_basket(write, first, times):
    path = write(f"{first}\n" + "milk,bread\nbread,eggs,tea\n" * times)
    rows = [[first], *[["milk", "bread"], ["bread", "eggs", "tea"]] * times]
    assert baskets(path) == bag(rows)
