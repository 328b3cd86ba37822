"""`where`, `ignore`, `names`, `bins`, `item_name` and `value`, against pandas and the oracle."""

import datetime
import json
import uuid
import warnings
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fimdist
from fimdist.cli.main import run
from fimdist.errors import FimdistWarning, InputError, OptionError
from fimdist.sources.prepare import bins, item_names
from tests.sources.reading import bag, baskets

pd = pytest.importorskip("pandas")

LINES = {"transaction": "order", "item": "sku"}
SALES = pd.DataFrame(
    {
        "order": ["1", "1", "2", "2", "3", None],
        "sku": ["a", "b", "a", "POST", "b", "c"],
        "qty": [2, 10, 1, 1, -1, 0],
        "name": ["Apple", "Bun", "apple", "Postage", None, "Cake"],
    }
)
PEOPLE = pd.DataFrame({"id": ["p", "q", "r"], "age": [9, 10, 35], "pet": ["cat", "dog", "cat"]})


def as_arff(frame, path):
    kinds = {
        name: "string" if kind.kind == "O" else "numeric" for name, kind in frame.dtypes.items()
    }
    head = "".join(f"@attribute '{name}' {kind}\n" for name, kind in kinds.items())
    path.write_text(f"@relation r\n{head}@data\n{frame.to_csv(index=False, header=False)}")


def saved(suffix, save):
    def make(frame, folder):
        save(frame, path := folder / f"data.{suffix}")
        return path

    return make


def records(frame):
    return pa.Table.from_pandas(frame).to_pylist()


FORMS = {
    "csv": saved("csv", lambda frame, path: frame.to_csv(path, index=False)),
    "parquet": saved("parquet", lambda frame, path: frame.to_parquet(path, row_group_size=2)),
    "feather": saved("feather", lambda frame, path: frame.to_feather(path, chunksize=2)),
    "jsonl": saved("jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
    "json": saved("json", lambda frame, path: frame.to_json(path, orient="records")),
    "arff": saved("arff", as_arff),
    "pandas": lambda frame, _: frame,
    "arrow": lambda frame, _: pa.Table.from_pandas(frame),
    "polars": lambda frame, _: pytest.importorskip("polars").from_pandas(frame),
    "stream": lambda frame, _: pa.Table.from_pandas(frame).to_reader(2),
    "dicts": lambda frame, _: records(frame),
    "iterator": lambda frame, _: iter(records(frame)),
    "dask": lambda frame, _: pytest.importorskip("dask.dataframe").from_pandas(frame, 2),
}


@pytest.fixture(params=FORMS)
def form(request, tmp_path, tiny_partitions):
    return lambda frame: FORMS[request.param](frame, tmp_path)


def mined(source, how=None, **options):
    return fimdist.mine(fimdist.read(source, **options), min_count=1, **how or {})


def singles(result):
    rows = result.to_arrow().to_pylist()
    return {row["items"][0]: row["count"] for row in rows if len(row["items"]) == 1}


def test_order_lines_in_every_form(form):
    result = mined(form(SALES), where="QTY > 0 AND sku <> 'POST'", item_name="name", **LINES)
    assert singles(result) == {"a": 2, "b": 1} and result.n_transactions == 2
    assert result.summary.rows_left_out == 3
    assert result.names == {"a": "Apple", "b": "Bun"}


def test_a_table_in_every_form(form):
    result = mined(form(PEOPLE), where="id <> 'r'", ignore="id", bins={"AGE": 2})
    assert singles(result) == {"age<10": 1, "age>=10": 1, "pet=cat": 1, "pet=dog": 1}
    assert result.summary.cut_points == {"age": [10]} and result.summary.rows_left_out == 1


def test_onehot_in_every_form(form):
    flags = pd.DataFrame({"shop": ["x", "y", "x"], "a": [1, 1, 0], "b": [0, 1, 1], "c": [1, 1, 1]})
    assert baskets(form(flags), where="shop = 'x'", ignore=["shop", "c"]) == bag("ab")
    only_flags = form(flags[["a", "b"]])
    assert baskets(only_flags, where="a = 1", layout="onehot") == bag(["a", "ab"])


def test_filtering_keeps_the_types_of_columns(tiny_partitions):
    one, two = uuid.UUID(int=1), uuid.UUID(int=2)
    lines = pa.table({"order": pa.array([one.bytes, two.bytes] * 20, pa.uuid()), "sku": range(40)})
    assert baskets(lines, where="sku <> 1", **LINES).total() == 2
    lists = pytest.importorskip("polars").DataFrame({"items": [["a"], ["b"]], "n": [1, 2]})
    assert baskets(lists, where="n > 1") == bag("b")


def test_baskets_with_columns(write):
    path = write("day,shop,i1,i2,i3\n2024-01-01,x,a,b\n2024-02-01,y,a\n2024-03-01,x,c,b,a\n")
    options = {"layout": "baskets", "ignore": ["day", "shop"]}
    assert baskets(path, **options) == bag(["ab", "a", "abc"])
    assert baskets(path, where="day >= '2024-02-01'", **options) == bag(["a", "abc"])
    assert baskets(path, where="i2 IS NULL", **options) == bag("a")
    table = pa.table({"items": [["a", "b"], ["c"]], "tags": [["x"], []], "n": [2, 1]})
    assert baskets(table, ignore="tags", where="len(items) > 1", weight="n") == bag(["ab", "ab"])


@pytest.mark.parametrize("kind", [bool, pd.SparseDtype(int, 0)])
def test_a_frame_of_flags_is_filtered_too(kind):
    flags = pd.DataFrame({"a": [1, 0, 1], "b": [1, 1, 0], "c": [1, 1, 1]}).astype(kind)
    assert baskets(flags, where="a", ignore="c") == bag(["ab", "a"])
    assert baskets(flags, ignore="c") == bag(["ab", "b", "a"])


def test_names(write):
    names = {"names": ["order", "sku", "qty"], "where": "qty > 0"}
    assert baskets(write("1,a,1\n1,b,2\n2,a,0\n"), **names, **LINES) == bag(["ab"])
    assert baskets([(1, "a", 1), (1, "b", 2), (2, "a", 0)], **names, **LINES) == bag(["ab"])
    assert baskets(write("1,0\n1,1\n"), names=["tea", "jam"]) == bag([["tea"], ["tea", "jam"]])
    assert baskets(np.array([[1, 0], [1, 1]]), names=["a", "b"]) == bag(["a", "ab"])
    assert baskets(write("x,u\ny,u\n"), header=False, layout="table", where="\"1\" = 'x'") == bag(
        [["1=x", "2=u"]]
    )
    for source, message in [
        ("1,a\n2,b\n", "has 2 columns, but names has 3"),
        ("Order,SKU,qty\n1,a,1\n", "starts with a header"),
        (PEOPLE, "has its own column names"),
    ]:
        with pytest.raises(InputError, match=message):
            baskets(write(source) if isinstance(source, str) else source, **names, **LINES)


@settings(max_examples=30)
@given(st.data())
def test_order_lines_as_pandas(tmp_path, tiny_partitions, monkeypatch, data):
    monkeypatch.setattr(item_names, "_HELD_BYTES", 20)
    cell = st.sampled_from
    line = st.tuples(cell("uvw"), cell("abc"), st.integers(-2, 12), cell(["x", "y", "Z", None]))
    frame = pd.DataFrame(data.draw(st.lists(line, min_size=1, max_size=20)), columns=list(SALES))
    frame = pd.concat([SALES[:1], frame], ignore_index=True)
    least, source = data.draw(st.integers(-1, 2)), FORMS[data.draw(cell(["csv", "parquet"]))]
    options = {"where": f"qty >= {least} AND NOT (sku = 'c' AND qty < 9)", **LINES}
    kept = frame[(frame.qty >= least) & ~((frame.sku == "c") & (frame.qty < 9))]
    assert baskets(source(frame, tmp_path), **options) == bag(kept.groupby("order").sku.agg(set))
    result = mined(source(frame, tmp_path), item_name="name", **options)
    names = kept.dropna().groupby("sku")["name"].agg(lambda names: names.mode().min())
    assert result.names == names.to_dict()
    assert result.summary.rows_left_out == len(frame) - len(kept)


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.none() | st.integers(-3, 3) | st.floats(-1e300, 1e300), st.integers(1, 3)),
        min_size=1,
    ),
    st.integers(2, 9),
)
def test_bins_by_their_definition(tiny_partitions, monkeypatch, rows, n):
    monkeypatch.setattr(bins, "_HELD_VALUES", 3)
    table = pa.table({"x": pa.array([x for x, _ in rows], "f8"), "w": [w for _, w in rows]})
    values = sorted(x for x, weight in rows if x is not None for _ in range(weight))
    cuts = sorted({values[i * len(values) // n] for i in range(1, n)}) if values else []
    result = mined(table, bins={"x": n}, weight="w")
    assert result.summary.cut_points == {"x": cuts}
    sizes = Counter(sum(cut <= x for cut in cuts) for x in values)
    assert sorted(singles(result).values()) == sorted(sizes.values())


def test_cut_points(write):
    path = write("hours;x\n19,5;a\n20;a\n40;a\n?;a\n;a\n")
    expected = [["hours<20"], ["20<=hours<40"], ["hours>=40"], [], []]
    assert baskets(path, bins={"hours": [40, 20.0]}, ignore="x") == bag(expected)
    prices = pa.table({"p": pa.array([4.99, 4.98], "f4")})
    assert baskets(prices, bins={"p": [4.99]}) == bag([["p>=4.99"], ["p<4.99"]])
    with pytest.raises(InputError, match=r"line 3: bins need numbers.*'hours' holds 'many'"):
        baskets(write("hours,x\n1,a\nmany,b\n"), bins={"hours": 2})


def test_stored_cut_points_hold_for_new_data(tmp_path):
    mined(PEOPLE, {"out": tmp_path / "r"}, bins={"age": 2}, ignore="id")
    cuts = fimdist.load(tmp_path / "r").summary.cut_points
    older = PEOPLE[["age"]] + 50
    for options in ({"layout": "table"}, {"bins": {"Age": 3}}):
        assert baskets(fimdist.read(older, **options).binned_at(cuts)) == bag([["age>=10"]] * 3)


def test_evaluate_bins_new_data_at_the_stored_cut_points():
    evaluated = mined(PEOPLE[["age"]], bins={"age": 2}).evaluate(PEOPLE[["age"]] + 50)
    assert singles(evaluated) == {"age<10": 0, "age>=10": 3}


@pytest.mark.parametrize("value", ["unit price", "qty * 1.5"])
def test_a_value_is_a_column_or_an_expression(form, value):
    lines = SALES.drop(columns="name").assign(**{"unit price": SALES.qty * 1.5})
    source = fimdist.read(form(lines), where="qty > 0", value=value, **LINES)
    rows = mined([["a", "b"]]).evaluate(source).to_arrow().to_pylist()
    assert {"".join(row["items"]): row["value"] for row in rows} == {"a": 4.5, "b": 15, "ab": 18}


def test_too_many_names_are_refused(monkeypatch):
    monkeypatch.setattr(item_names, "_MAX_BYTES", 10)
    with pytest.raises(InputError, match="a few names for each code"):
        mined(SALES.dropna(), item_name="name", **LINES)


def test_a_column_of_many_numbers_gets_a_remark():
    frame = pd.DataFrame({"age": np.arange(60) % 30 + 0.5, "kids": np.arange(60) % 3})
    with pytest.warns(
        FimdistWarning, match="'age' has over 20 different numbers.*bins="
    ) as remarks:
        mined(frame, layout="table")
    assert "kids" not in str(remarks[0].message)
    with warnings.catch_warnings():
        warnings.simplefilter("error", FimdistWarning)
        mined(frame, bins={"age": 25})
        mined(frame, layout="table", ignore="age")


def test_files_of_other_days_are_not_read(write, tmp_path):
    today = datetime.date.today()
    for age, text in ((0, b"1 2\n"), (89, b"1 3\n"), (91, b"\xff\0 damaged" * 9)):
        old = write(text, f"in/day={today - datetime.timedelta(age)}/a.dat")
    recent = fimdist.read(tmp_path / "in", where="day >= current_date - INTERVAL 90 DAY")
    result, before = fimdist.mine(recent, min_count=1), recent.fingerprint()
    assert singles(result) == {"1": 2, "2": 1, "3": 1} and result.summary.files_skipped == 1
    old.write_text("changed")
    assert recent.fingerprint() == before


def test_a_stored_column_counts_for_more_than_a_folder_of_its_name(write, tmp_path):
    for day in (1, 2):
        write(f"order,sku,day\n{day},a,2024-01-0{day} 15:00\n", f"day=2024-01-0{day}/a.csv")
    assert baskets(tmp_path, where="day > '2024-01-01 12:00'", **LINES) == bag("aa")


@pytest.mark.parametrize("condition", ["n >= 4", "day > '2024-01-04'", "text IN ('4', '5')"])
def test_row_groups_outside_the_condition_are_not_read(tmp_path, condition):
    days = [datetime.date(2024, 1, 1 + n) for n in range(6)]
    table = pa.table({"items": [[n] for n in range(6)], "n": range(6), "day": days})
    table = table.append_column("text", table["n"].cast(pa.string()))
    pq.write_table(table, path := tmp_path / "a.parquet", row_group_size=2)
    with path.open("r+b") as file:
        file.seek(pq.read_metadata(path).row_group(1).column(0).data_page_offset)
        file.write(b"\xff" * 16)
    result = mined(path, where=condition)
    assert singles(result) == {4: 1, 5: 1} and result.summary.rows_left_out == 4
    with pytest.raises(InputError, match="cannot read"):
        mined(path)


def test_a_fault_names_its_row_among_all_rows(tmp_path):
    table = pa.table({"items": [[1]] * 6, "n": range(6), "w": [1, 1, 1, 1, 1, -1]})
    pq.write_table(table, path := tmp_path / "a.parquet", row_group_size=2)
    with pytest.raises(InputError, match="row 6: a weight"):
        baskets(path, where="n IN (0, 5)", weight="w")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("condition", ["sku = 'z'", "d = 2"])
@pytest.mark.parametrize("options", [LINES, {"bins": {"qty": 2}}])
def test_a_condition_that_no_row_meets_is_an_error(tmp_path, suffix, condition, options):
    (tmp_path / "d=1").mkdir()
    FORMS[suffix](SALES, tmp_path / "d=1")
    with pytest.raises(InputError, match=f"no row of .* meets.*{condition}"):
        mined(tmp_path, where=condition, **options)


@pytest.mark.parametrize("options", [{"item_name": "name", **LINES}, {"bins": {"qty": 2}}])
def test_a_resumed_run_knows_what_the_first_pass_found(tmp_path, monkeypatch, options):
    def fail(*_, **__):
        raise KeyboardInterrupt

    path, options = FORMS["csv"](SALES, tmp_path), options | {"where": "qty > 0"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("fimdist.store.output.OutputFolder.commit", fail)
        mined(path, {"out": tmp_path / "r"}, **options)
    resumed, fresh = mined(path, {"out": tmp_path / "r"}, **options), mined(path, **options)
    assert resumed.run_report.tasks_resumed
    assert (resumed.summary, resumed.names) == (fresh.summary, fresh.names)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"where": "qyt > 0", **LINES}, InputError, "no column 'qyt'"),
        ({"value": "qty * prise", **LINES}, InputError, "no column 'prise'"),
        ({"item_name": "nam", **LINES}, InputError, "did you mean 'name'"),
        ({"ignore": "sku", **LINES}, InputError, "'sku' is ignored"),
        ({"bins": {"qty": 2}, "ignore": "qty"}, InputError, "gives no items"),
        ({"bins": {"qty": 2}, **LINES}, OptionError, 'layout="table"'),
        ({"bins": {"qty": 1}}, OptionError, "from 2 to 1,000"),
        ({"bins": {"qty": [np.inf]}}, OptionError, "finite"),
        ({"bins": 4}, OptionError, "dict"),
        ({"item_name": "name"}, OptionError, "order lines"),
        ({"value": "qty"}, OptionError, "order lines"),
        ({"names": "abc"}, OptionError, "list"),
        ({"names": ["a"], "header": True}, OptionError, "no header"),
        ({"where": True}, OptionError, "SQL"),
    ],
)
def test_refuses(options, error, message):
    with pytest.raises(error, match=message):
        mined(SALES, **options)


def test_each_option_is_part_of_the_identity(tmp_path):
    def fingerprint(frame=SALES, **options):
        return fimdist.read(frame, **LINES, **options).fingerprint()

    changes = [{}, {"where": "qty > 0"}, {"where": "qty > 1"}, {"value": "qty"}, {"ignore": "qty"}]
    assert len({fingerprint(**change) for change in [*changes, {"item_name": "name"}]}) == 6
    assert fingerprint(where="qty > 0") == fingerprint(SALES.copy(), where="qty > 0")
    assert fingerprint(where="qty > 0") != fingerprint(SALES.assign(qty=1), where="qty > 0")


def test_on_a_cluster(client, tmp_path, tiny_partitions):
    how = {"client": client, "work_dir": tmp_path / "work"}
    result = mined(FORMS["csv"](SALES, tmp_path), how, where="qty > 0", item_name="name", **LINES)
    assert result.summary.rows_left_out == 2 and result.names["POST"] == "Postage"
    result = mined(FORMS["parquet"](PEOPLE, tmp_path), how, bins={"age": 3})
    assert result.summary.cut_points == {"age": [10, 35]}


def test_names_are_stored_and_shown(tmp_path, capsys):
    path, out = FORMS["csv"](SALES, tmp_path), str(tmp_path / "r")
    words = ["mine", str(path), "--transaction", "order", "--item", "sku", "--min-count", "1"]
    assert run([*words, "--where", "qty > 0", "--item-name", "name", "--out", out]) == 0
    assert "--where left out 2 rows" in capsys.readouterr().err
    assert run(["show", out]) == 0
    assert "{a Apple, b Bun}" in capsys.readouterr().out
    rules = fimdist.load(out).rules()
    assert rules.names["b"] == "Bun" and "b Bun" in rules._repr_html_()
    assert "Bun" not in json.dumps(rules.to_arrow().to_pylist())


def test_flags(write, capsys):
    words = ["mine", str(write("1,5,7\n2,6,8\n")), "--min-count", "1", "--json"]
    words += ["--names", "id,a", "--names", "b", "--ignore", "id"]
    assert run([*words, "--bins", "a=2", "--bins", "b=7.5,"]) == 0
    assert json.loads(capsys.readouterr().out)["cut_points"] == {"a": [6], "b": [7.5]}
    assert run([*words, "--bins", "a"]) == 2


def test_real_invoices(data):
    path = data / "wild/online_retail_II_sample.parquet"
    options = {"transaction": "Invoice", "item": "StockCode", "item_name": "Description"}
    result = fimdist.mine(
        fimdist.read(path, where="Quantity >= 6 AND Price < 5", **options), min_count=5
    )
    assert (result.summary.rows_left_out, result.n_transactions, len(result)) == (
        11_699,
        931,
        1_523,
    )
    valued = fimdist.read(path, value="Quantity * Price", **options)
    rows = fimdist.mine(valued, min_count=43).evaluate(valued).to_arrow().to_pylist()
    (pair,) = (row for row in rows if row["items"] == ["82482", "82494L"])
    assert (pair["count"], pair["value"]) == (43, pytest.approx(1467.95))
    assert result.names["85123A"] == "WHITE HANGING HEART T-LIGHT HOLDER"
