"""Expressions, against DuckDB. The same cells as text must give the same answers."""

import datetime
import pickle
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fimdist.errors import InputError, OptionError
from fimdist.sources.prepare.sql.expression import Expression

duckdb = pytest.importorskip("duckdb")

DAYS = ["2023-12-31 23:59", "2024-01-01", None, "2024-02-29 08:30", "2024-03-31", "2025-01-05"]
TABLE = pa.record_batch(
    {
        "n": pa.array([-3, 0, 9, 10, None, 100], pa.int8()),
        "m": [2, 0, 10, 9, 1, None],
        "x": [0.5, None, 2.55, -1.5, 0.0, 10.0],
        "s": ["POST", "a%b", "Été", None, "C536", "a\\b"],
        "d": pa.array(DAYS).cast(pa.timestamp("s")),
        "b": [True, False, None, True, False, True],
    }
)
AS_TEXT = {name: TABLE[name].cast(pa.string()).fill_null("") for name in TABLE.schema.names}
FORMS = [TABLE, AS_TEXT, {name: cells.dictionary_encode() for name, cells in AS_TEXT.items()}]


def where(text, columns):
    names = columns.schema.names if isinstance(columns, pa.RecordBatch) else list(columns)
    condition = Expression.parse("where", text).among(names, "the table")
    return pickle.loads(pickle.dumps(condition)).holds(columns).tolist()


def check(text):
    wide = pa.table(TABLE).set_column(0, "n", TABLE["n"].cast(pa.int64()))
    rows = duckdb.from_arrow(wide).project(f"coalesce({text}, false)").fetchall()
    for columns in FORMS:
        assert where(text, columns) == [row[0] for row in rows]


@pytest.mark.parametrize(
    "text",
    """N > 0 AND s NOT IN ('POST', 'DOT'); n < m; n * n > 200; n / 4 = 2.25; n % 4 = -3; -n > 2
    x % 2 = 0.5; n < 1000; n < 9.5; n IN (9, 1000); n IN (9, 10.0, NULL); n NOT IN (9, NULL)
    x IN (0, 10); n NOT BETWEEN 0 AND 9; x = 2.55; x IS NULL; s IS NOT NULL; b; NOT b; b = false
    b IS NOT TRUE; n IS DISTINCT FROM m; s LIKE 'a_b'; s NOT LIKE 'C%'; s ILIKE 'ét%'
    s LIKE 'a\\b'; lower(s) = 'post'; upper(s) <> s; length(s) = 3; s || 'x' = 'POSTx'; s > 'D'
    left(s, 1) = 'C'; right(s, 2) = 'té'; substring(s, 2, 2) = '53'; substr(s, 3) = 'b'
    replace(s, '%', '') = 'ab'; trim(s) = s; contains(s, '%'); starts_with(s, 'a')
    ends_with(s, '6'); regexp_matches(s, '[0-9]+'); abs(n) = 3; round(x) = 1; round(x, 1) = 0.5
    floor(x) = -2; ceil(x) = 3; coalesce(n, m, 7) = 1; nullif(n, 0) IS NULL; greatest(n, m) = 10
    least(n, 1) = 1; CASE WHEN n > 9 THEN x WHEN b THEN 1 END > 0; if(b, n, m) = 10
    CASE s WHEN 'POST' THEN 1 ELSE 0 END = 0; CAST(x AS INT) = 3; n::VARCHAR = '10'
    TRY_CAST(s AS DOUBLE) IS NULL; d >= '2024-01-01'; d < DATE '2024-03-01'; year(d) = 2024
    d BETWEEN '2024-01-01' AND '2024-02-29 08:30'; CAST(d AS DATE) = '2024-02-29'; month(d) = 2
    CAST(d AS DATE) IN ('2024-02-29', '2023-12-31'); EXTRACT(hour FROM d) = 8; isodow(d) = 7
    dayofweek(d) = 0; quarter(d) = 1; day(d) = 31; minute(d) = 30; d < current_date - 90
    d >= DATE '2024-03-31' - INTERVAL 1 MONTH; d + INTERVAL '2 hours' > '2024-01-01'; d < now()
    DATE '2024-04-01' - CAST(d AS DATE) = 1; d > strptime('1/2/2024', '%d/%m/%Y')""".replace(
        "\n", ";"
    ).split(";"),
)
def test_as_duckdb(text):
    check(text)


NUMBERS = st.recursive(
    st.sampled_from(["n", "m", "x", "2", "-1", "0.5"]),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner),
    max_leaves=3,
)
SIGNS = st.sampled_from(["<", "<=", "=", "<>", ">", ">="])
CONDITIONS = st.recursive(
    st.builds("{} {} {}".format, st.sampled_from(["n", "x", "m + 1"]), SIGNS, NUMBERS).filter(
        lambda text: text.split()[1] not in ("=", "<>") or text.split()[2] not in "nmx"
    )
    | st.builds("{} {} 9".format, st.sampled_from("nmx"), SIGNS)
    | st.builds("s {} 'POST'".format, SIGNS)
    | st.sampled_from(["b", "n IN (0, 100)", "x IS NULL", "year(d) = 2024", "d < '2024-01-01'"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["AND", "OR"]), inner)
        | st.builds("NOT ({})".format, inner)
    ),
    max_leaves=4,
)


@given(CONDITIONS)
def test_any_condition_as_duckdb(text):
    check(text)


@given(CONDITIONS, st.lists(st.integers(0, len(TABLE) - 1), min_size=1, max_size=3))
def test_rows_that_meet_a_condition_are_never_ruled_out(text, rows):
    some = TABLE.take(rows)
    extremes = {
        name: pa.array(pc.min_max(some[name]).as_py().values(), some[name].type) for name in "nmxsd"
    }
    assert Expression.parse("where", text).may_hold(extremes) or not any(where(text, some))


@pytest.mark.parametrize(
    ("text", "possible"),
    [
        ("n > 9", False),
        ("9 <= n", True),
        ("n = 1 OR n IN (0, 10)", False),
        ("NOT (n BETWEEN 2 AND 9)", False),
        ("n * n = 16", True),
        ("s = 'c'", False),
        ("s > 50", True),
        ("day >= '2024-02-01' AND other > 0", False),
        ("day >= '2024-02-01' OR other > 0", True),
        ("day LIKE '2023%'", False),
        ("day > 5", True),
    ],
)
def test_extremes_rule_rows_out(text, possible):
    extremes = {"n": pa.array([2, 9]), "s": pa.array(["10", "9"]), "day": pa.array(["2024-01-31"])}
    assert Expression.parse("where", text).may_hold(extremes) == possible


@pytest.mark.parametrize(
    ("cells", "text"),
    [
        ([" 2.50", "2.4", ""], "c = 2.5"),
        (["2,50", "-0,125", None], "c = 2.5"),
        (["1,234.50", "1.234.500", "-1 234,5"], "c = 1234.5"),
        (["\N{MINUS SIGN}1.234,5", "1,234,500", "1'234.5"], "c = -1234.5"),
        (["9007199254740993", "9007199254740992", ""], "c = 9007199254740993"),
        (pa.array([2**64 - 1, 2**64 - 2, None], pa.uint64()), f"c = {2**64 - 1}"),
        (pa.array([4.99, 5, float("nan")], pa.float32()), "c = 4.99 OR c <> 5"),
        ([Decimal("0.30"), Decimal("0.31"), None], "c = 0.3"),
        ([2**62, 1, None], "c * 4 > 4"),
        ([2, 0, None], "1 / c IS NOT NULL"),
        (["2024-01-01T00:30:00+01:00", "2024/01/01", ""], "c < '2024-01-01'"),
        (["20231231", "2024-01-01 00:00:00.123456789Z", ""], "c < '2024-01-01'"),
        ([datetime.date(2024, 1, 1), datetime.date(2024, 1, 2), None], "c = '2024-01-01'"),
        (["12/1/2010 8:26", "1/12/2010 8:26", ""], "month(strptime(c, '%m/%d/%Y %H:%M')) = 12"),
        ([536365, 77, None], "c LIKE '5%' AND c IN ('536365', '77')"),
        ([[1, 2], [1], None], "len(c) > 1"),
        (["5", "n/a", ""], "c <> 'n/a' AND c > 0"),
        (["5", "n/a", ""], "c > 0 AND c <> 'n/a'"),
        (["5", "n/a", ""], "CASE WHEN c = 'n/a' THEN 0 ELSE c END > 0"),
    ],
)
def test_only_the_first_of_these_cells_meets_the_condition(cells, text):
    assert where(text, {"c": pa.array(cells)}) == [True, False, False]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ("n/a", "c > 0"),
        ("1,234", "c > 0 OR c = 'x'"),
        ("0x10", "coalesce(c * 2, 0) > 0"),
        ("n/a", "NOT (c + 1 IS NULL) AND c <> 'x'"),
        ("12/1/2010", "c > '2011-01-01'"),
        ("2024-02-30", "c > '2011-01-01'"),
    ],
)
def test_a_cell_that_cannot_be_converted_is_named(cell, text):
    with pytest.raises(InputError, match=f"row 3: where needs .* the column 'c' holds '{cell}'"):
        where(text, {"c": pa.array(["", "20240101", cell, cell])})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n >", "not valid SQL"),
        ("s = 'a", "not valid SQL"),
        ("Unit Price > 3", "double quotes"),
        ("", "one expression"),
        ("n > 0; n < 5", "one expression"),
        ("(n > 0) & (m > 0)", "write AND"),
        ("n IN (SELECT 1)", "not supported"),
        ("length(read_text('a.csv')) > n", "not supported"),
        ("sum(n) > 1", "not supported"),
        ("ltrim(s, 'P') = s", "not supported"),
        ("(" * 999 + "n" + ")" * 999, "cannot use where"),
        ("d > '31/12/2024'", "in the form"),
        ("d > '2024-02-30'", "not a date"),
        ("n = 'POST'", "'POST' is not a number"),
        ("n IN ('1', 'POST')", "'POST' is not a number"),
        ("regexp_matches(s, '(')", "regular expression"),
        ("s LIKE s", "text in quotes"),
        ("1 = 'p'", "names no column"),
    ],
    ids=lambda value: value[:20],
)
def test_refuses(text, message):
    with pytest.raises(OptionError, match=message):
        where(text, TABLE)


def test_a_wrong_column_gets_the_nearest_names():
    with pytest.raises(InputError, match="no column 'Quantiy'; did you mean 'Quantity'"):
        where("Quantiy > 0", {"Quantity": pa.array([1])})
    with pytest.raises(InputError, match=r"no column 'UK'.*single quotes"):
        where('s = "UK"', TABLE)


@pytest.mark.parametrize("columns", FORMS)
def test_numbers_are_zero_for_null(columns):
    assert Expression.parse("value", "n * x").numbers(columns).tolist() == [
        -1.5,
        0,
        9 * 2.55,
        -15,
        0,
        1000,
    ]


@pytest.mark.parametrize("kind", [pa.string(), pa.time64("us")])
def test_hour_and_minute_take_a_time_of_day(kind):
    typed = [datetime.time(9, 30), datetime.time(9, 5), datetime.time(13, 30), None]
    cells = pa.array(["9:30", "09:05:00", "13:30", ""] if kind == pa.string() else typed, kind)
    condition = Expression.parse("where", "hour(t) < 12 AND minute(t) = 30")
    assert condition.holds({"t": cells}).tolist() == [True, False, False, False]
