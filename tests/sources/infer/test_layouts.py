"""A file is read rightly with no options, or one of the readings that its error offers is right."""

import random
import shlex

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fimdist
from fimdist.cli.main import run
from fimdist.errors import AmbiguousInput, InputError, OptionError
from fimdist.sources.hints import Hints
from fimdist.sources.infer.columns import typed_layout
from fimdist.sources.prepare.row_options import checked_condition
from tests.sources.infer.layouts import LAYOUTS, Shop
from tests.sources.reading import bag, baskets

NEED_NO_OPTIONS = ["plain", "padded", "numbered_header", "onehot"]
WITH_HEADER = ["lines_with_header", "joined_with_header", "numbered_header", "onehot_with_ids"]


def outcomes(source, **options):
    """The transactions as read, or else under each offer, whose first transaction is checked."""
    try:
        return [baskets(source, **options)]
    except AmbiguousInput as error:
        found = []
        for offer, first in error.readings:
            try:
                found.append(baskets(source, **options | offer))
            except AmbiguousInput:
                raise
            except InputError:
                continue  # It names a row that does not fit this reading.
            assert any(basket >= set(first) for basket in found[-1])
            assert frozenset(first) in found[-1] or "item" in offer  # Other files may add lines.
        return found


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_text_in_any_layout_and_dialect(write, layout, seed):
    shop = Shop(random.Random(f"{layout} {seed}"))
    path = write(*shop.saved(getattr(shop, layout)()))
    assert bag(shop.baskets) in ([baskets(path)] if layout in NEED_NO_OPTIONS else outcomes(path))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_offered_command_gives_the_right_itemsets(write, capfd, tmp_path, layout):
    shop = Shop(random.Random(layout))
    command = ["mine", str(write(*shop.saved(getattr(shop, layout)()))), "--min-count", "2"]

    def rows(result):
        return {frozenset(row["items"]): row["count"] for row in result.to_arrow().to_pylist()}

    def itemsets(flags):
        out = tmp_path / "result"
        if run([*command, *flags, "--out", str(out), "--overwrite"]) == 0:
            return rows(fimdist.load(out))
        return None

    expected, found = rows(fimdist.mine(shop.baskets, min_count=2)), itemsets([])
    offers = [line for line in capfd.readouterr().err.splitlines() if line.startswith("  --")]
    assert found == expected or expected in map(itemsets, map(shlex.split, offers))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_several_files(write, tmp_path, layout, seed):
    shop = Shop(random.Random(f"{layout} {seed} files"))
    rows = getattr(shop, layout)()
    header = rows[:1] if layout not in Shop.HEADERLESS else []
    data, state = rows[len(header) :], shop.random.getstate()
    for number, part in enumerate([data[:-3], data[-3:-1], data[-1:]]):
        shop.random.setstate(state)
        text, name = shop.saved(header + part, like=rows)
        write(text, f"in/{number}-{name}")
    assert bag(shop.baskets) in outcomes(tmp_path / "in")


@pytest.mark.parametrize("form", ["parquet", "pandas"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", [*WITH_HEADER, "as_r_saves_it", "onehot", "quantities"])
def test_parquet_and_frames(tmp_path, layout, seed, form):
    shop = Shop(random.Random(f"{layout} {seed} typed"))
    names, *rows = getattr(shop, layout)()
    table = pa.table(list(map(list, zip(*rows, strict=True))), names)
    pq.write_table(table, path := tmp_path / "shop.parquet")
    assert bag(shop.baskets) in outcomes(path if form == "parquet" else table.to_pandas())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1, 2, 7\n2, 7\n3, 2, 7, 9\n4, 9\n5, 2, 9\n", ["27", "7", "279", "9", "29"]),
        ("INV0,m,t\nINV1,t\nINV2,j,o,t\nINV3,m\nINV4,t,j\n", ["mt", "t", "jot", "m", "tj"]),
        ("1 8\n1 9\n2 8\n3 8\n3 9\n", ["89", "8", "89"]),
        ("1 1 8\n1 1 9\n2 2 8\n3 3 8\n3 3 9\n", ["89", "8", "89"]),
        ("3 a b c\n1 a\n2 b c\n1 c\n", ["abc", "a", "bc", "c"]),
        ("goods,bought\nm,t\nt,j,o\nm\nj,t\n", ["mt", "tjo", "m", "jt"]),
        ("Sales in May\n# by till: 3\n\nm,t\nt,j,o\nm\n", ["mt", "tjo", "m"]),
        ("t,j,o,f\nt,j\no\nt,f\n", ["tj", "o", "tf"]),
        ("t,j,o\nt,,o\n,j,\nt,j,\n", ["to", "j", "tj"]),
        ("0,1,2\n5,7.0,\n7,,\n3,5.0,7.0\n", ["57", "7", "357"]),
        ("order,products\n1,t;j\n2,t\n3,j;o;t\n4,j;t\n", ["tj", "t", "jot", "jt"]),
        ('"","order","products"\n"1",1,"t;j"\n"2",2,"t"\n"3",3,"j;o;t"\n', ["tj", "t", "jot"]),
        ('"t,j"\n"t,o"\n"j,o,t"\n', ["tj", "to", "jot"]),
        ("id,items\n1,\"['t', 'j']\"\n2,['t']\n3,\"['j', 'o']\"\n", ["tj", "t", "jo"]),
        ("Oslo,INV1,m,t\nOslo,INV2,t\nBergen,INV3,j,t\nOslo,INV4,m\n", ["mt", "t", "jt", "m"]),
        ("1/2/2024 3:15 PM,m,t\n1/2/2024 3:40 PM,t\n1/3/2024 9:05 AM,j\n", ["mt", "t", "j"]),
        ("products bought\nm,t\nt,j,o\nm\n", ["mt", "tjo", "m"]),
        ("1 2 3 4 5 6 7 8\n" + "1 2\n3\n2 5 8\n4 7\n" * 2, ["12", "3", "258", "47"] * 2),
        ("order,products\n1,t & j\n2,t\n3,j & t\n4,j\n", ["tj", "t", "jt", "j"]),
        ("t\nm:t\nt:j:m\nj\n", ["mt", "t", "tjm", "j"]),
        ("till,order,item\n7,1,a\n7,1,b\n,2,a\n8,3,b\n7,4,a\n7,4,c\n", ["ab", "a", "b", "ac"]),
        ("100 1 3 4\n200 2 3 5\n300 1 2 6\n400 2\n", ["134", "235", "126", "2"]),
        ("9,1,3\n8,2\n7,4,5,6\n6,2,3\n", ["13", "2", "456", "23"]),
        ("1.0,5,6\n2.0,7\n3.0,8,9,4\n4.0,5\n", ["56", "7", "894", "5"]),
        ("8812,1,2\n1907,3\n5230,4,5,6\n2741,7,1\n", ["12", "3", "456", "71"]),
        ("u1@x.example,m,t\nu7@x.example,j\n", ["mt", "j"]),
        ('"1,2,3,4,5"\n"6,7"\n8\n', ["12345", "67", "8"]),
        ("m\uff0ct\nt\uff0cj\uff0co\nj\n", ["mt", "tjo", "j"]),
        ("m\u3001t\nt\u3001j\u3001o\nj\n", ["mt", "tjo", "j"]),
        ("order,products\n1,a + b + c + d + e\n2,f + g\n3,h\n", ["abcde", "fg", "h"]),
        ("member,date,item\n1,May,a\n1,June,b\n1,May,c\n2,May,a\n", ["ac", "b", "a"]),
    ],
)
def test_the_first_offer_is_the_likeliest(write, text, expected):
    with pytest.raises(AmbiguousInput) as error:
        baskets(path := write(text, "a.txt"))
    assert baskets(path, **error.value.readings[0][0]) == bag(expected)


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("t=2, j\nt, o=3\nj, t=4, o, f=0\n", "a.basket", ["tj", "to", "jto"]),
        ("t = 2.5, j=1e2\nt\n", "a.basket", ["tj", "t"]),
        ("m,t\r\nt\r\nj,t\r\n\x1a", "a.csv", ["mt", "t", "jt"]),
        ("t,j\r\n1,0\r\n1,1\x1a", "a.csv", ["t", "tj"]),
        ("t,j,o\nt,0,o\n0,j,0\nt,j,0\nt,j,o\n", "a.csv", ["to", "j", "tj", "tjo"]),
        ("t,j,NA\nt,NA,NA\nj,o,t\n", "a.csv", ["tj", "t", "jot"]),
        ("t\tj\nd\td\n\t\n1\t?\n1\t1\n", "a.tab", ["t", "tj"]),
        ("t\tj\n0 1\t0 1\n\tclass\n1\t0\n1\t1\n", "a.tab", ["t", "tj"]),
        ("t,j\n1,0\n\ufefft,j\n1,1\nt,j\n0,1\n", "a.csv", ["t", "tj", "j"]),
        ("\ufeffa,b\nb\n\ufeffa\n", "a.csv", ["ab", "b", "a"]),
        ("V1,V2\na,b\nb,\n\ufeffV1,V2\na,\n", "a.csv", ["ab", "b", "a"]),
        ("t,j,.\nt,.,.\nj,o,t\n", "a.csv", ["tj", "t", "jot"]),
        ("5,7,-999\n5,-999,-999\n7,3,5\n", "a.csv", ["57", "5", "735"]),
        ("6 5 3\n1 2 3\n1 6 5\n", "a.txt", ["653", "123", "165"]),
        ("m b e\nm b t\nr b e\nm b e\n", "a.txt", ["mbe", "mbt", "rbe", "mbe"]),
        # From textbooks.
        ("1 3 4\n2 3 5\n1 2 3 5\n2 5\n", "a.dat", ["134", "235", "1235", "25"]),
        ("a,b,c\na,b\na,c\nb,c\n", "a.csv", ["abc", "ab", "ac", "bc"]),
        ("1 2 3\n1 2 4\n1 3 4\n2 3 4\n", "a.dat", ["123", "124", "134", "234"]),
    ],
)
def test_needs_no_options(write, text, name, expected):
    assert baskets(write(text, name)) == bag(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("T1: t, j\nT2: t\nT3: j, o\n", "an id and an item in one cell"),
        ("10 t,j\n20 t\n30 j,o\n", "an id and an item in one cell"),
        ('"order,item"\n"1,t"\n"1,j"\n"2,t"\n', "one quoted cell"),
        ("m,t,INV1\nt,INV2\nj,o,t,INV3\nm,INV4\n", "ends in a number or id, such as 'INV1'"),
        ("".join(f"{'40,' * (n % 2)}50,{n}\n" for n in range(8)), "ends in a number or id"),
        ("1 2 -1\n2 3 4 -1\n1 -1\n", "end marks"),
        ("[1,1,0]\n[1,0,0]\n", "seem to be flags"),
        ('[["T1","m","t"],["T2","t"],["T3","j"],["T4","m"]]', "seem to start with ids"),
        ('[["1","m"],["1","t"],["2","t"]]', "seem to start with ids"),
        ('[["order","sku"],["1","m"],["1","t"]]', "seem to start with a header"),
        ('{"T1": ["m", "t"], "T2": ["t"]}', "one object that holds all"),
        ('{"baskets": [["m", "t"], ["t"]]}', "one object that holds all"),
        ('{"order": {"0": 1, "1": 1}, "sku": {"0": "m", "1": "t"}}', "one object that holds all"),
    ],
)
def test_what_no_option_can_read_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        baskets(write(text))


def test_three_numbers_a_line_are_baskets_unless_their_columns_differ(write):
    draw = random.Random(0)
    rows = [list(map(str, draw.sample(range(50), 3))) for _ in range(100)]
    assert baskets(write("\n".join(map(" ".join, rows)), "a.txt")) == bag(rows)
    ratings = [f"{user} {film} {draw.randint(1, 5)}" for user, film, _ in rows]
    with pytest.raises(AmbiguousInput):
        baskets(write("\n".join(ratings), "b.txt"))


def test_a_table_is_offered_with_its_columns_of_numbers(write):
    rows = [("f", 30, "cat"), ("m", 41, "dog"), ("f", 30, "dog"), ("m", 25, "cat")]
    path = write("sex,age,pet\n" + "".join(f"{s},{a},{p}\n" for s, a, p in rows))
    assert bag([f"sex={s}", f"age={a}", f"pet={p}"] for s, a, p in rows) in outcomes(path)


def test_a_title_of_several_words_is_noticed_among_items_that_are_written_alike(write):
    path = write("Shopping list export\n" + "Instant food products,tea\ntea\njam,tea\n" * 3)
    assert bag([["Instant food products", "tea"], ["tea"], ["jam", "tea"]] * 3) in outcomes(path)


def test_numbers_that_name_one_hot_columns_may_be_ids_too(write):
    assert bag(["13", "3", "1"]) in outcomes(write("order,1,3\n1,1,3\n2,0,3\n3,1,0\n"))


def test_a_last_column_of_ids_can_be_left_out(write):
    path = write("m,t,INV1\nt,j,INV2\nj,m,INV3\nt,m,INV4\n")
    assert bag(["mt", "tj", "jm", "tm"]) in outcomes(path)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("t,j\no,t\nt\nj,o\n", {"ignore": "t"}),
        ("t,j\no,f\no\nj,o\nf,j\n", {"ignore": "t"}),
        ("o,f\nj,o\no\nt,j\nf,j\nf\n", {"ignore": "T", "layout": "baskets"}),
        ("t,j\no,t\nt\nj,o\n", {"where": "t <> 'x'"}),
        ("1 2 3\n2 3\n1 3\n3\n", {"ignore": "3"}),
    ],
)
def test_an_item_is_not_taken_for_a_column(write, text, options):
    with pytest.raises(InputError, match=r"an item, not a column.*exclude="):
        baskets(write(text, "a.txt"), **options)


def test_a_hive_folder_is_a_column_beside_baskets_of_any_length(write, tmp_path):
    write("Items\nt,j\nj,o,t\nt\n", "in/shop=a/1.csv")
    found = outcomes(tmp_path / "in", where="shop = 'a'", ignore="shop", layout="baskets")
    assert bag(["tj", "jot", "t"]) in found


@pytest.mark.parametrize(("header", "column"), [("id,items\n", "id"), ("", 1)])
def test_ids_before_baskets_can_be_ignored(write, header, column):
    path = write(f"{header}1,2,7\n2,7\n3,1,7,9\n4,9\n")
    assert baskets(path, ignore=column) == bag(["27", "7", "179", "9"])


def test_positions_are_refused_where_files_differ_in_their_order_of_columns(write, tmp_path):
    write("order,sku\n1,a\n2,a\n3,b\n", "in/a.csv")
    write("sku,order\nb,1\nc,2\n", "in/b.csv")
    assert baskets(tmp_path / "in", transaction="order", item="sku") == bag(["ab", "ac", "b"])
    with pytest.raises(InputError, match="different orders"):
        baskets(tmp_path / "in", transaction=1, item=2)


def test_no_offer_reads_one_files_header_as_data_to_suit_another(write, tmp_path):
    write("order,sku\n1,a\n2,a\n3,b\n", "in/a.csv")
    write("1,b\n2,c\n", "in/b.csv")
    with pytest.raises(AmbiguousInput, match=r"b\.csv.*not the header of") as error:
        baskets(tmp_path / "in", transaction=1, item=2)
    assert not error.value.readings


def test_cells_with_commas_may_be_split_though_no_item_recurs(write):
    assert bag(["mt", "jo"]) in outcomes(write('order,products\n1,"m,t"\n2,"j,o"\n'))


def test_the_number_of_names_settles_the_separator(write):
    path = write("1,x,a;b\n2,y,b;c\n", "a.txt")
    found = baskets(path, names=["order", "till", "sku"], item="sku", item_sep=";")
    assert found == bag(["ab", "bc"])


def test_a_condition_is_checked_against_the_schema_before_any_row_is_read():
    def rows():
        raise AssertionError("a row was read")

    schema = pa.schema({"day": pa.date32(), "items": pa.list_(pa.string())})
    with pytest.raises(OptionError, match="5 is not a date"):
        typed_layout("sales", schema, rows, Hints(where=checked_condition("day > 5")))


@pytest.mark.parametrize("name", ["itemsets.parquet", "itemsets.csv", "itemsets.jsonl"])
def test_a_result_in_one_file_is_not_mined_as_baskets(tmp_path, name):
    fimdist.mine([["a", "b"], ["a"]], min_count=1, out=tmp_path / name)
    with pytest.raises(InputError, match="rows of a fimdist result"):
        baskets(tmp_path / name)


def test_oranges_rows_of_types_and_flags_are_no_transactions(write):
    path = write("age\tsex\ndiscrete\tf m\n\tclass\nold\tf\nyoung\tm\n", "a.tab")
    assert baskets(path, layout="table") == bag([["age=old", "sex=f"], ["age=young", "sex=m"]])


@pytest.mark.parametrize("quote", ["", '"'])
def test_joined_files_repeat_their_header_after_a_byte_order_mark(write, quote):
    header = f"\ufeff{quote}order{quote},sku\n"
    path = write(f"{header}1,a\n2,a\n{header}1,b\n")
    assert baskets(path, transaction="order", item="sku") == bag(["ab", "a"])


def test_a_file_without_the_others_separator_has_its_own_only_between_items(write, tmp_path):
    write("tea;jam;cola 0,5l\nmilk;tea\njam\n", "in/a.csv")
    write("cola 0,5l\nmilk\n", "in/b.csv")
    write("tea,jam\n", "in/c.csv")
    found = baskets(tmp_path / "in")
    assert found[frozenset(["cola 0,5l"])] == found[frozenset(["tea", "jam"])] == 1


def test_commas_that_are_all_within_numbers_are_in_doubt_even_in_the_largest_file(write, tmp_path):
    write("tea;jam\njam\n", "in/a.csv")
    write("cola 0,5l\nwine 0,7l\ntea\n", "in/b.csv")
    expected = [["tea", "jam"], ["jam"], ["cola 0,5l"], ["wine 0,7l"], ["tea"]]
    assert outcomes(tmp_path / "in")[0] == bag(expected)


@pytest.mark.parametrize("later", ["sku,order,n\nb,2,1\n", "\ufeffOrder,N,SKU\n2,1,b\n"])
def test_joined_files_must_have_their_columns_in_one_order(write, later):
    with pytest.raises(InputError, match="line 4: a header with other columns"):
        baskets(write(f"order,sku,n\n1,a,1\n1,b,1\n{later}"), transaction="order", item="sku")


@pytest.mark.parametrize(
    ("key", "item", "before"), [("Заказ", "Товар", ""), ("order", "item", "item,x\n")]
)
def test_a_swapped_header_is_noticed_in_any_script_and_below_a_row_like_it(
    write, key, item, before
):
    text = f"{key},{item}\n1,a\n1,b\n{before}{item},{key}\nb,2\n"
    with pytest.raises(InputError, match="a header with other columns"):
        baskets(write(text), transaction=key, item=item)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("event,user,page,click\nview,u1,a,0\nclick,u1,event,1\n", [["a", "event"]]),
        ("user,page\nu1,a\nu1,page\nuser,page\nu2,a\n", [["a", "page"], ["a"]]),
    ],
)
def test_cells_may_equal_the_names_of_columns(write, text, expected):
    assert baskets(write(text), transaction="user", item="page") == bag(expected)


@pytest.mark.parametrize("rows", ["red,L\nblue,M\n", "red,L\nblue,M\ngreen,S\nblue,XL\nblue,S\n"])
def test_a_file_that_lacks_the_others_header_is_named(write, tmp_path, rows):
    write("color,size\nred,S\nblue,M\n", "in/a.csv")
    write(rows, "in/b.csv")
    with pytest.raises(InputError, match=r"b\.csv"):
        baskets(tmp_path / "in", layout="table")


def test_a_negative_quantity_is_named_and_no_offer_drops_its_column(write):
    path = write("order,tea,jam\nA,2,\nB,,1\nC,1,-1\nD,0.5,3\n")
    with pytest.raises(AmbiguousInput) as error:
        baskets(path)
    offer, _ = error.value.readings[0]
    assert offer == {"layout": "onehot", "transaction": "order"}
    with pytest.raises(InputError, match="line 4: the column 'jam' holds '-1'") as fault:
        baskets(path, **offer)
    assert "transaction" not in str(fault.value)


def test_the_error_for_another_encoding_names_several(write):
    path = write("牛奶,面包\n面包\n".encode("gbk"))
    with pytest.raises(InputError, match=r"gb18030.*cp1252"):
        baskets(path)
    assert baskets(path, encoding="gb18030") == bag([["牛奶", "面包"], ["面包"]])


JOINED = {"order": [1, 2, 1], "sku": ["a; b", "a;", "c;a"]}


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        (pa.table(JOINED), {"item": "sku"}, ["ab", "a", "ca"]),
        (pa.table(JOINED), {"transaction": "order", "item": "sku"}, ["abc", "a"]),
        (pa.table(JOINED), {"transaction": "order"}, ["abc", "a"]),
        (pa.table(JOINED), {"item": "sku", "weight": "order"}, ["ab", "a", "a", "ca"]),
        (pa.array(JOINED["sku"]), {}, ["ab", "a", "ca"]),
        ([["a;b", "c"], []], {}, ["abc", ""]),
        ([[1, 2]], {}, [[1, 2]]),
        (pa.table({"n": [1], "p": ["a; b;"]}), {"layout": "table"}, [["n=1", "p=a", "p=b"]]),
    ],
)
def test_item_sep(source, options, expected):
    assert baskets(source, item_sep=";", max_items=3, **options) == bag(expected)


def test_joined_cells_stay_whole_only_when_that_is_said(write):
    path, lines = write("order,sku\n1,a;b\n2,b;a\n"), {"transaction": "order", "item": "sku"}
    with pytest.raises(AmbiguousInput, match='item_sep=";"'):
        baskets(path, sep=",", **lines)
    assert baskets(path, item_sep="none", **lines) == bag([["a;b"], ["b;a"]])
