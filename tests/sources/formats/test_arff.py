"""Weka's ARFF files."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fimdist.errors import InputError
from fimdist.sources.read import read
from tests.sources.reading import bag, baskets

FLAGS = "@relation shop\n@attribute tea {0,1}\n@attribute jam {0,1}\n@data\n"
SHOP = [["tea", "jam"], ["tea"], ["jam"]]
PEOPLE = "@relation p\n@attribute age numeric\n@attribute pet {cat,dog}\n@data\n"


@pytest.mark.parametrize(
    "text",
    [
        FLAGS + "1,1\n1,0\n0,1\n",
        FLAGS + "1\t1\n1\t,\t0\t\n0\t\t1\n",
        FLAGS.replace("{0,1}", "real") + "1.0,1.0\n1.0,0.0\n0.0,1.0\n",
        FLAGS.replace("{0,1}", "{0.0, 1.0}") + "1.0,1.0\n1.0,0.0\n0.0,1.0\n",
        FLAGS + "{0 1, 1 1}\n{0 1}\n{ 1 '1' }",
        FLAGS + "1 , 1 % both\n\n% a remark, with 'quotes\n{0 1}\n0,1\n",
        FLAGS.replace("{0,1}", "{ t}") + "t,t\nt,?\n?,t\n",
        FLAGS.replace("{0,1}", "{yes, no}") + "{}\n{1 no}\n{0 ?}\n",
        FLAGS.replace("{0,1}", "NUMERIC") + "1,1\n1,0\n?,1\n",
        "\ufeff% Sales\r\n@RELATION 'a b'\r\n\r\n@ATTRIBUTE 'tea'\t{'f','t'}\r\n"
        '@ATTRIBUTE "jam"{f,t}\r\n@DATA\r\n\'t\',"t"\r\nt,f\r\nf,t\r\n',
    ],
)
@pytest.mark.parametrize("name", ["a.arff", "a.txt"])
def test_flags_are_onehot(write, tiny_partitions, text, name):
    assert baskets(write(text, name)) == bag(SHOP)
    assert read(write(gzip.compress(text.encode()), f"{name}.gz")).layout == "onehot"


def test_other_attributes_are_a_table_in_every_file(write, tmp_path):
    head = "@relation x\n@attribute tea {t}\n@attribute total {low,'very, high'}\n@data\n"
    write(head + "t,low\n?,'very, high'\n", "shop=a/1.arff")
    write(head + "{}\n", "shop=b/2.arff")
    first = [["tea", "total=low", "shop=a"], ["total=very, high", "shop=a"]]
    assert baskets(tmp_path) == bag([*first, ["tea", "total=low", "shop=b"]])


def test_a_flag_that_is_absent_can_be_asked_about(write):
    assert baskets(write(FLAGS + "1,1\n1,0\n0,1\n?,1\n"), where="tea = 0") == bag([["jam"]])


def test_a_stated_layout_holds_for_every_attribute(write):
    assert baskets(write(FLAGS + "{0 1}\n"), layout="table") == bag([["tea=1", "jam=0"]])
    counts = write(FLAGS.replace("{0,1}", "integer") + "{0 3}\n{0 0, 1 2}\n")
    assert baskets(counts, layout="onehot") == bag([["tea"], ["jam"]])
    people = write(PEOPLE + "2,cat\n2,dog\n1,dog\n")
    assert baskets(people, transaction="age", item="pet") == bag([["cat", "dog"], ["dog"]])
    assert baskets(people, weight="age") == bag([["pet=cat"]] * 2 + [["pet=dog"]] * 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PEOPLE + "31,cat\n", "'age' holds numbers such as 31"),
        (FLAGS + "1,1\n" * 30_000 + "\n1,2\n", "line 30006: .*'jam' declares no value '2'"),
        (FLAGS + "1,1\n1\n", "line 6: the row has 1 values"),
        (FLAGS + "1,1,{3}\n", "line 5: the row has 3 values"),
        (FLAGS + "{2 1}\n", "line 5: .* an attribute's number, from 0 to 1"),
        (FLAGS + "{0 1}, {3}\n", "line 5"),
        (FLAGS + "{0 1\n", "line 5: a sparse row"),
        (FLAGS + "{0}\n", "line 5: a sparse row"),
        (FLAGS + "{99999999999999999999999 1}\n", "line 5: a sparse row"),
        (FLAGS + "'1,1\n", "line 5: the row has 1 values"),
        (FLAGS.replace("{0,1}", "real") + "1,0\n" * 30_000 + "0,-1\n", "30005: 'jam' is '-1'"),
        (FLAGS.replace("@data\n", ""), "no line @data"),
        (FLAGS.replace("{0,1}", "relational"), "line 2: expected"),
        (FLAGS, "empty"),
    ],
    ids=range(14),
)
def test_refuses(write, text, message):
    with pytest.raises(InputError, match=message):
        baskets(write(text, "a.arff"))


VALUES = st.text("ab ,'\"%{}\\?é", min_size=1, max_size=4).filter(lambda v: v == v.strip())


@given(st.lists(st.lists(VALUES, min_size=1, max_size=3, unique=True), min_size=1), st.data())
def test_any_values_dense_or_sparse(write, tiny_partitions, declared, data):
    def quoted(value):
        if value is None:
            return "?"
        return "'{}'".format(value.replace("\\", "\\\\").replace("'", "\\'"))

    row = st.tuples(*(st.sampled_from([*values, None]) for values in declared))
    rows = data.draw(st.lists(row, min_size=1, max_size=8))
    lines = ["@relation r"]
    lines += [f"@attribute c{n} {{{','.join(map(quoted, v))}}}" for n, v in enumerate(declared)]
    lines += ["@data"]
    for row in rows:
        stated = (f"{n} {quoted(v)}" for n, v in enumerate(row) if v != declared[n][0])
        sparse, dense = f"{{{', '.join(stated)}}}", ", ".join(map(quoted, row))
        lines.append(data.draw(st.sampled_from([sparse, dense])))
    expected = [[f"c{n}={v}" for n, v in enumerate(row) if v is not None] for row in rows]
    assert baskets(write("\n".join(lines), "a.arff")) == bag(expected)
