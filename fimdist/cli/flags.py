"""Groups of flags that several commands share. Each flag is the Python option of the same name."""

import re
import shlex
from collections.abc import Callable
from typing import Any, get_args

import click

from fimdist.options import Algorithm, LayoutName, Target

Decorator = Callable[[Callable], Callable]


class Flags:
    """A decorator that adds flags to a command, and picks their values out of its arguments."""

    def __init__(self, *options: Decorator) -> None:
        self._options = options

    def __call__(self, command: Callable) -> Callable:
        for option in reversed(self._options):
            command = option(command)
        return command

    @property
    def names(self) -> list[str]:
        return [flag.name for flag in click.command()(self(lambda: None)).params]

    def given(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The flags that have a value, so that the defaults of the rest stay in the library."""
        return {name: arguments[name] for name in self.names if arguments[name] not in (None, ())}


def _number(name: str, text: str, **details: Any) -> Decorator:
    return click.option(name, type=int, metavar="N", help=text, **details)


def _labels(name: str, text: str) -> Decorator:
    return click.option(name, multiple=True, metavar="ITEM", help=f"{text} Repeats.")


def _choice(name: str, literal: Any, text: str) -> Decorator:
    return click.option(name, type=click.Choice(get_args(literal)), help=text)


def _split_names(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for names in lists for name in names.split(","))


def _split_bins(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict | None:
    """With a comma, the numbers are cut points."""
    bins: dict[str, int | list[float]] = {}
    for text in given:
        column, _equals, numbers = text.rpartition("=")
        try:
            is_count = numbers.strip().isdecimal()
            own = int(numbers) if is_count else list(map(float, numbers.rstrip(",").split(",")))
        except ValueError:
            column = ""
        if not column or column in bins:
            raise click.BadParameter(f"give each column once, as age=4 or age=20,40, not {text!r}")
        bins[column] = own
    return bins or None


INPUT = Flags(
    _choice("--layout", LayoutName, "The shape of the input, where the file leaves doubt."),
    click.option(
        "--transaction",
        multiple=True,
        metavar="COLUMN",
        help="In order lines, the column that names the order. Repeats, for a key of several.",
    ),
    click.option("--item", metavar="COLUMN", help="The column that holds the item or items."),
    click.option(
        "--item-sep", metavar="TEXT", help="What separates several items in one cell, such as ';'."
    ),
    click.option(
        "--normalize",
        is_flag=True,
        default=None,
        help="Merge labels that differ only in letter case, spaces or Unicode form.",
    ),
    click.option("--weight", metavar="COLUMN", help="How many times each transaction counts."),
    click.option("--sep", metavar="CHARACTER", help="The separator, where the file leaves doubt."),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first row names the columns. If not, they go by position from 1.",
    ),
    click.option("--encoding", metavar="NAME", help="The text's encoding, if not UTF-8."),
    click.option(
        "--names",
        multiple=True,
        metavar="A,B,C",
        callback=_split_names,
        help="Column names for a file with no header.",
    ),
    click.option("--where", metavar="SQL", help='Only rows that meet this, as in "Quantity > 0".'),
    click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave it out. Repeats."),
    click.option(
        "--bins",
        multiple=True,
        metavar="COLUMN=N",
        callback=_split_bins,
        help="Cut a table's numbers into N ranges, or at points: age=4, hours=20,40. Repeats.",
    ),
    click.option("--item-name", metavar="COLUMN", help="In order lines, the names of the items."),
    click.option("--value", metavar="SQL", help="In order lines, what a line is worth."),
    click.option(
        "--group-by", multiple=True, metavar="COLUMN", help="Mine each group on its own. Repeats."
    ),
)

_TARGET = _choice("--target", Target, "Which frequent itemsets.  [default: all]")
_LIMIT = _number("--max-itemsets", "Stop with an error past N itemsets.  [default: 1000000000]")
_SEARCH = Flags(
    click.option("--min-support", metavar="SHARE", help="The least support, as 0.01 or 1%."),
    _number("--min-count", "The least number of transactions."),
    _labels("--include", "Only rows that hold this item."),
    _labels("--exclude", "Remove this item from the data."),
    _choice("--algorithm", Algorithm, "The engine; the answer is the same.  [default: afopt]"),
)

SHAPE = Flags(_TARGET, _number("--max-length", "Only itemsets of at most N items."))

QUERY = Flags(
    _SEARCH,
    _number("--top-k", "The N most frequent itemsets, above any threshold."),
    SHAPE,
    _number("--min-length", "Only itemsets of at least N items."),
)

MINE = Flags(QUERY, _LIMIT)

# The options of rules that `mine` does not have too.
RULES_ONLY = Flags(
    click.option(
        "--by",
        metavar="MEASURE",
        help="For --top-k: leverage, lift or confidence.  [default: leverage]",
    ),
    click.option(
        "--significance",
        metavar="RISK",
        help="Only rules in which every item on the left matters, at this risk of any false rule.",
    ),
    click.option(
        "--min-confidence",
        metavar="SHARE",
        help="As 0.5 or 50%.  [default: 0.8; none with --top-k]",
    ),
    click.option("--min-lift", metavar="NUMBER", help="Only rules with at least this lift."),
    click.option(
        "--min-improvement",
        metavar="SHARE",
        help="The least gain in confidence over every rule with a part of the left side.",
    ),
    click.option(
        "--drop-redundant",
        is_flag=True,
        help="Drop a rule when one with a smaller antecedent is at least as confident.",
    ),
    _labels("--antecedent", "Only rules with one of these items on the left."),
    _labels("--antecedent-from", "Only rules with nothing but these items on the left."),
    _labels("--consequent", "Only rules with one of these items on the right."),
    _number("--max-consequent", "The most items in a consequent.  [default: 1]"),
    click.option(
        "--measures",
        multiple=True,
        metavar="NAME",
        help="Add jaccard, kulczynski, certainty, zhang, chi_squared, fisher_p, imbalance, cosine, "
        "odds_ratio or all of those; or improvement or productive_p. Repeats.",
    ),
)

RULES = Flags(
    _number("--top-k", "The N best rules that pass all else."),
    RULES_ONLY,
    _number("--min-length", "Only rules of at least N items, on both sides together."),
    _number("--max-length", "Only rules of at most N items, on both sides together."),
)

# What `mine_rules` takes beside those.
MINE_RULES = Flags(_SEARCH, _TARGET, _LIMIT)

FILTER = Flags(
    click.option("--where", metavar="SQL", help='A condition on the numbers, such as "lift > 3".'),
    _labels("--include", "Only rows that hold this item."),
    _labels("--exclude", "Only rows that lack this item."),
    _labels("--antecedent", "Only rules with one of these items on the left."),
    _labels("--consequent", "Only rules with one of these items on the right."),
    click.option("--min-support", metavar="SHARE", help="A higher least support, as 0.01 or 1%."),
    _number("--min-count", "A higher least number of transactions."),
    click.option("--min-confidence", metavar="SHARE", help="A higher least confidence."),
    click.option("--min-lift", metavar="NUMBER", help="A higher least lift."),
    _number("--min-length", "Only rows of at least N items."),
    _number("--max-length", "Only rows of at most N items."),
    _choice("--target", Target, "Only the closed or the maximal itemsets."),
)

HOW = Flags(
    click.option(
        "--memory",
        metavar="SIZE",
        help="The most memory to use, from 512MB.  [default: half of the machine's]",
    ),
    _number("--workers", "The number of threads.  [default: one a core]"),
    click.option(
        "--scheduler",
        "--client",
        "client",
        metavar="ADDRESS",
        help="Run on the Dask cluster at tcp://HOST:PORT.",
    ),
    click.option("--work-dir", metavar="FOLDER", help="Where to spill; shared, on a cluster."),
    click.option("--progress/--no-progress", default=True, help="Show progress on standard error."),
)

OVERWRITE = click.option("--overwrite", is_flag=True, help="Replace another result at --out.")
OUT = Flags(
    click.option(
        "--out",
        metavar="PATH",
        help="A folder (Parquet; a stopped run resumes), a .csv, .html, .jsonl, .parquet, .txt "
        "or .xlsx file, or - for text on standard output.",
    ),
    OVERWRITE,
)

JSON = click.option("--json", is_flag=True, help="Print one JSON object on standard output.")
DISPLAY = Flags(
    click.option(
        "--rows",
        type=click.IntRange(0),
        metavar="N",
        default=20,
        show_default=True,
        help="How many rows to show without --out.",
    ),
    JSON,
)

# A name is an option where it has a value, or an underscore. Quoted text and paths are the user's.
_OPTION = re.compile(r"""(?<![\w/\\.-])(?:(\w+)=("[^"]*"|\w+)?|([a-z]+_[a-z]+)(?![\w/-]|\.\w))""")
_QUOTED = re.compile(r"""(?<![\w=])(?:'[^']*'|"[^"]*")""")


def as_flags(options: dict[str, Any]) -> str:
    """Options of `read` as words for a shell."""
    words = []
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            values = value if isinstance(value, tuple) else [value]
            words += [f"--{flag} {shlex.quote(str(each))}" for each in values]
    return " ".join(words)


def in_flags(message: str) -> str:
    """Reword the Python options in a message as flags: `min_count=5` as `--min-count 5`."""
    names = Flags(INPUT, MINE, RULES, FILTER, HOW, OUT).names

    def reword(match: re.Match) -> str:
        name, value = match[1] or match[3], match[2]
        if name not in names:
            return match[0]
        flag = name.replace("_", "-")
        if value in ("True", "False"):
            return f"--{flag}" if value == "True" else f"--no-{flag}"
        if value and re.fullmatch(r'"[\w%.-]+"', value):
            value = value.strip('"')
        return f"--{flag}" if match[3] else f"--{flag} {value or ''}"

    return re.sub(f"{_OPTION.pattern}|{_QUOTED.pattern}", reword, message)
