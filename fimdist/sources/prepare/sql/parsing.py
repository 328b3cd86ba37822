"""From SQL, as sqlglot parses DuckDB's dialect, to a tree. What is not listed here is refused."""

import calendar
import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, TypeAlias

import sqlglot
from sqlglot import exp

from fimdist.sources.prepare.sql.terms import Call, Constant, Reference, Term, call

SqlNode: TypeAlias = Any  # sqlglot has renamed the base class of its nodes

_BINARY = ("this", "expression")
# By sqlglot's key for a node: our function, and those of the node's arguments that it takes.
_FUNCTIONS: dict[str, tuple[str, tuple[str, ...]]] = {
    **{key: (key, _BINARY) for key in ("add", "sub", "mul", "div", "mod", "left", "right")},
    **{key: (key, _BINARY) for key in ("eq", "neq", "like", "ilike", "contains")},
    **{key: (key, ("this",)) for key in ("not", "neg", "abs", "floor", "ceil", "length")},
    **{key: (key, ("this",)) for key in ("lower", "upper", "trim", "year", "quarter", "month")},
    **{key: (key, ("this",)) for key in ("day", "hour", "minute", "dayofweek")},
    **{key: (key, ("this", "expressions")) for key in ("coalesce", "greatest", "least")},
    "dayofmonth": ("day", ("this",)),
    "dayofweekiso": ("isodow", ("this",)),
    "date": ("date", ("this",)),
    "dpipe": ("concat", _BINARY),
    "startswith": ("starts_with", _BINARY),
    "endswith": ("ends_with", _BINARY),
    "regexplike": ("regexp_matches", _BINARY),
    "replace": ("replace", (*_BINARY, "replacement")),
    "round": ("round", ("this", "decimals")),
    "strtotime": ("strptime", ("this", "format")),
    "substring": ("substring", ("this", "start", "length")),
}
# What sqlglot notes about the dialect, as opposed to what the user wrote.
_DIALECT_NOTES = {"safe", "typed", "ignore_nulls", "zero_based", "is_nvl", "is_null", "binary"}
_DIALECT_NOTES |= {"casts_non_integer_decimals"}
_ORDERINGS = ("lt", "lte", "gt", "gte")
_DATE_PARTS = {"year", "quarter", "month", "day", "hour", "minute", "isodow"}
_OTHER_CASTS = {"date": "date", "boolean": "boolean"}
_MONTHS = {"MONTH": 1, "QUARTER": 3, "YEAR": 12}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:.*)?")
_OTHER_DATE = re.compile(r"\d\d?([-/.])\d\d?\1\d{4}\b")


def parse(text: str) -> Term:
    """Raises ValueError, with the cause."""
    try:
        first, *others = sqlglot.parse(text, dialect="duckdb")
        if first is None or any(others):
            raise ValueError("it must be one expression")
        return _term(first)
    except sqlglot.errors.SqlglotError as error:
        near = next((f" near {e['highlight']!r}" for e in getattr(error, "errors", ())), "")
        raise ValueError(
            f"it is not valid SQL{near}; put text in 'single quotes', and a column with spaces "
            'in "double quotes"'
        ) from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except OverflowError:
        raise ValueError("a date or an interval is out of range") from None


def _term(node: SqlNode) -> Term:
    given = {name for name, value in node.args.items() if value} - _DIALECT_NOTES - {"negate"}
    function, names = _FUNCTIONS.get(node.key, ("", ()))
    term = _special(node, given)
    if term is None and function and given <= set(names):
        parts = (node.args[name] for name in names if name in given)
        nodes = (one for part in parts for one in (part if isinstance(part, list) else [part]))
        term = call(function, *map(_term, nodes))
    if term is None:
        advice = "; write AND, OR and NOT" if node.key.startswith(("bitwise", "arrayover")) else ""
        raise ValueError(f"{node.sql('duckdb')[:80]} is not supported{advice}")
    return call("not", term) if node.args.get("negate") else term


def _special(node: SqlNode, given: set[str]) -> Term | None:
    """The forms that are not just a function of their arguments."""
    this = node.this
    match node:
        case exp.Paren():
            return _term(this)
        case exp.Column() if not node.is_star:
            return Reference(".".join(part.name for part in node.parts))
        case exp.Literal() if node.is_string:
            return Constant(this)
        case exp.Literal():
            return Constant(int(this) if this.isdecimal() else float(this))
        case exp.Neg() if this.is_number and isinstance(number := _term(this), Constant):
            return Constant(-number.value)  # type: ignore[operator]
        case exp.Boolean() | exp.Null():
            return Constant(this)
        case exp.And() | exp.Or():
            return call(node.key, *map(_term, node.flatten()))
        case exp.Binary() if node.key in _ORDERINGS:
            return call(node.key, _bound(this), _bound(node.expression))
        case exp.Between() if given == {"this", "low", "high"}:
            low, high = _bound(node.args["low"]), _bound(node.args["high"])
            return call("and", call("gte", _term(this), low), call("lte", _term(this), high))
        case exp.In() if given == {"this", "expressions"}:
            return _one_of(_term(this), list(map(_term, node.expressions)))
        case exp.Is() if isinstance(node.expression, exp.Null):
            return call("is_null", _term(this))
        case exp.Is() | exp.NullSafeEQ():
            return _same(_term(this), _term(node.expression))
        case exp.NullSafeNEQ():
            return call("not", _same(_term(this), _term(node.expression)))
        case exp.Nullif():
            equal = call("eq", _term(this), _term(node.expression))
            return call("if", equal, Constant(None), _term(this))
        case exp.If():
            return _branches([node], None, node.args.get("false"))
        case exp.Case():
            return _branches(node.args["ifs"], this, node.args.get("default"))
        case exp.Cast() if given == {"this", "to"} and (function := _conversion(node.to)):
            return _converted(function, _term(this), isinstance(node, exp.TryCast))
        case exp.Extract() if node.name.lower() in _DATE_PARTS:
            return call(node.name.lower(), _term(node.expression))
        case exp.Anonymous(expressions=[moment]) if node.name.lower() in _DATE_PARTS:
            return call(node.name.lower(), _term(moment))
        case exp.CurrentDate() if not given:
            return Constant(datetime.combine(date.today(), time()))
        case exp.CurrentTimestamp() | exp.Anonymous(this="now" | "NOW"):
            return Constant(datetime.now(UTC).replace(tzinfo=None))
        case exp.Add() | exp.Sub() if isinstance(node.expression, exp.Interval):
            return _shifted(_term(this), node.expression, 1 if node.key == "add" else -1)
    return None


def _bound(node: SqlNode) -> Term:
    """A side of < or >. As text, only dates of the form 2024-12-31 would be in their order."""
    if node.is_string and _OTHER_DATE.match(node.name):
        raise ValueError(f"write the date {node.name!r} in the form '2024-12-31'")
    if node.is_string and _ISO_DATE.fullmatch(node.name):
        return Constant(_moment(node.name))
    return _term(node)


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a date of the form '2024-12-31'") from None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _one_of(this: Term, options: list[Term]) -> Call:
    kinds = {type(o.value) if isinstance(o, Constant) else Call for o in options}
    if len(kinds) == 1 and kinds <= {int, float, str}:
        return call("in", this, *options)
    return call("or", *(call("eq", this, option) for option in options))


def _same(left: Term, right: Term) -> Call:
    both_null = call("and", call("is_null", left), call("is_null", right))
    return call("coalesce", call("eq", left, right), both_null)


def _branches(branches: list[exp.If], subject: SqlNode | None, default: SqlNode | None) -> Term:
    term = _term(default) if default else Constant(None)
    for branch in reversed(branches):
        test = call("eq", _term(subject), _term(branch.this)) if subject else _term(branch.this)
        term = call("if", test, _term(branch.args["true"]), term)
    return term


def _conversion(to: exp.DataType) -> str | None:
    if to.this in exp.DataType.INTEGER_TYPES:
        return "integer"
    if to.this in exp.DataType.REAL_TYPES:
        return "number"
    if to.this in exp.DataType.TEXT_TYPES:
        return "text"
    name = to.this.name.lower()
    return "timestamp" if name.startswith(("timestamp", "datetime")) else _OTHER_CASTS.get(name)


def _converted(function: str, term: Term, is_lenient: bool) -> Term:
    if function in ("date", "timestamp") and isinstance(term, Constant):
        moment = term.value if isinstance(term.value, datetime) else _moment(str(term.value))
        return Constant(datetime.combine(moment, time()) if function == "date" else moment)
    return call("try", call(function, term)) if is_lenient else call(function, term)


def _shifted(term: Term, interval: exp.Interval, sign: int) -> Term | None:
    """Months differ in length, so only a constant date can be moved by them."""
    unit = interval.text("unit").upper().removesuffix("S")
    if not re.fullmatch(r"-?\d+", interval.name):
        return None
    count = sign * int(interval.name)
    if unit in ("SECOND", "MINUTE", "HOUR", "DAY", "WEEK"):
        span = timedelta(**{f"{unit.lower()}s": count})
        if isinstance(term, Constant) and isinstance(term.value, datetime):
            return Constant(term.value + span)
        return call("add", call("timestamp", term), Constant(span))
    if unit in _MONTHS and isinstance(term, Constant) and isinstance(start := term.value, datetime):
        year, month = divmod(start.year * 12 + start.month - 1 + count * _MONTHS[unit], 12)
        day = min(start.day, calendar.monthrange(year, month + 1)[1])
        return Constant(start.replace(year, month + 1, day))
    return None
