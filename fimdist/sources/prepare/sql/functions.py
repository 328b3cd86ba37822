"""Computes a tree with Arrow's functions, by SQL's rules for NULL."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, to_mask
from fimdist.core.labels.encoding import is_list, is_text
from fimdist.sources.prepare.conversion import (
    BOOLEAN,
    DATE,
    NUMBER,
    TEXT,
    constants,
    empty_as_null,
    kind_of,
    only,
)
from fimdist.sources.prepare.sql.operands import Operand, alike, combine, is_null
from fimdist.sources.prepare.sql.terms import Constant, Reference, Term

_MICROSECONDS_PER_DAY = 86_400_000_000
# So many comparisons of a number cost about as much as one look-up in a hash table.
_FEW_OPTIONS = 6


def evaluate(term: Term, columns: Mapping[str, pa.Array]) -> Operand:
    """Raises ValueError or one of Arrow's errors, if the types do not fit."""
    if isinstance(term, Constant):
        return Operand(constants([term.value]), is_constant=True)
    if isinstance(term, Reference):
        return Operand(columns[term.column]).each(empty_as_null)
    if term.function == "in":
        options = constants([option.value for option in term.arguments[1:]])  # type: ignore[union-attr]
        return _is_in(evaluate(term.arguments[0], columns), options)
    return _FUNCTIONS[term.function](*(evaluate(part, columns) for part in term.arguments))


def is_true(condition: Operand, rows: int) -> np.ndarray:
    """NULL is not true."""
    cells = condition.cells[:1] if condition.is_constant else condition.datum
    known = pc.and_kleene(cells, cells.is_valid()) if cells.null_count else cells
    return np.broadcast_to(to_mask(known), rows)


def _connect(function: Callable, *conditions: Operand) -> Operand:
    """AND or OR. A fault does no harm where the other conditions settle the outcome."""
    truths = (condition.to(BOOLEAN) for condition in conditions)
    result = reduce(partial(combine, function, keeps_nulls=False), truths)
    return result._replace(faults=result.faults and result.faults_in(is_null(result.cells)))


def _if(condition: Operand, then: Operand, otherwise: Operand) -> Operand:
    condition, (then, otherwise) = condition.to(BOOLEAN), alike(then, otherwise)
    known = _strict(pc.coalesce, condition, Operand(constants([False]), is_constant=True))
    result = combine(pc.if_else, known, then, otherwise, keeps_nulls=False)
    chosen = is_true(condition, len(result.cells))
    faults = condition.faults + then.faults_in(chosen) + otherwise.faults_in(~chosen)
    return _null_at_faults(result._replace(faults=faults))


def _strict(function: Callable, *operands: Operand) -> Operand:
    """For a function that may give a value for a NULL, which it must not do for a fault."""
    return _null_at_faults(combine(function, *operands, keeps_nulls=False))


def _null_at_faults(result: Operand) -> Operand:
    if not result.faults:
        return result
    sound = ~np.logical_or.reduce([fault.rows for fault in result.faults])
    return result._replace(cells=only(result.datum, from_numpy(sound)))


def _equality(function: Callable, left: Operand, right: Operand) -> Operand:
    return combine(function, *alike(left, right))


def _ordering(function: Callable, left: Operand, right: Operand) -> Operand:
    """Two cells of text that both are numbers compare as numbers, so that 9 < 10 in a CSV file."""
    result = _equality(function, left, right)
    if not all(is_text(side.type) and not side.is_constant for side in (left, right)):
        return result
    as_numbers = _equality(function, left.to(NUMBER), right.to(NUMBER))
    return result._replace(cells=pc.coalesce(as_numbers.datum, result.datum))


def _is_in(this: Operand, options: pa.Array) -> Operand:
    if TEXT != kind_of(this.type) != kind_of(options.type) and kind_of(options.type) == TEXT:
        listed = Operand(options).to(kind_of(this.type))
        for fault in listed.faults:
            option = options[int(fault.rows.argmax())].as_py()
            raise ValueError(f"{option!r} is not {fault.expected}")
        options = listed.datum
    this, listed = alike(this, Operand(options, is_constant=True))
    if len(options) <= _FEW_OPTIONS and not is_text(this.type):
        return this.each(lambda cells: reduce(pc.or_, (pc.equal(cells, o) for o in listed.cells)))
    return this.each(lambda cells: only(pc.is_in(cells, listed.cells), cells.is_valid()))


def _arithmetic(name: str, *operands: Operand) -> Operand:
    """In 64-bit integers while they hold the result, and else in floating point."""
    numbers = [operand.to(NUMBER) for operand in operands]
    if all(pa.types.is_integer(number.type) for number in numbers):
        try:
            return combine(getattr(pc, f"{name}_checked"), *(_as(n, pa.int64()) for n in numbers))
        except pa.ArrowInvalid:
            pass
    return combine(getattr(pc, name), *map(_as_float, numbers))


def _as(number: Operand, kind: pa.DataType) -> Operand:
    return number.each(lambda cells: cells.cast(kind))


def _as_float(operand: Operand) -> Operand:
    return operand.to(NUMBER).each(lambda cells: cells.cast(pa.float64(), safe=False))


def _sum(name: str, left: Operand, right: Operand) -> Operand:
    """Beside a date, numbers are days."""
    kinds = kind_of(left.type), kind_of(right.type)
    if DATE not in kinds:
        return _arithmetic(name, left, right)
    if name == "subtract" and kinds[1] == DATE:
        span = _as(combine(pc.subtract, left.to(DATE), right.to(DATE)), pa.int64())
        return _divide(span, Operand(constants([_MICROSECONDS_PER_DAY]), is_constant=True))
    moment, span = (left, right) if kinds[0] == DATE else (right, left)
    if not pa.types.is_duration(span.type):
        day = Operand(constants([_MICROSECONDS_PER_DAY]), is_constant=True)
        span = _as(_as(_arithmetic("multiply", span, day), pa.int64()), pa.duration("us"))
    return combine(getattr(pc, name), moment.to(DATE), span)


def _divide(left: Operand, right: Operand) -> Operand:
    """Over zero, it is NULL."""
    divisor = _as_float(right).each(lambda cells: only(cells, cells.cast(pa.bool_())))
    return combine(pc.divide, _as_float(left), divisor)


def _remainder(left: Operand, right: Operand) -> Operand:
    left, right = alike(left.to(NUMBER), right.to(NUMBER))
    divisor = right.each(lambda cells: only(cells, cells.cast(pa.bool_())))
    quotient = combine(pc.divide, left, divisor)
    whole = quotient if pa.types.is_integer(quotient.type) else quotient.each(pc.trunc)
    return _arithmetic("subtract", left, _arithmetic("multiply", whole, right))


def _round(number: Operand, digits: Operand | None = None) -> Operand:
    places = _setting(digits, int) if digits else 0
    return _as_float(number).each(
        partial(pc.round, ndigits=places, round_mode="half_towards_infinity")
    )


def _to_integer(operand: Operand) -> Operand:
    number = operand.to(NUMBER)
    return number if pa.types.is_integer(number.type) else _as(_round(number), pa.int64())


def _length(operand: Operand) -> Operand:
    if is_list(operand.type):
        return operand.each(pc.list_value_length)
    return operand.to(TEXT).each(pc.utf8_length)


def _concat(left: Operand, right: Operand) -> Operand:
    parts = (_as(side.to(TEXT), pa.string()) for side in (left, right))
    return combine(pc.binary_join_element_wise, *parts, Operand(constants([""]), is_constant=True))


def _strptime(text: Operand, form: Operand) -> Operand:
    pattern = _setting(form, str)
    parse = partial(pc.strptime, format=pattern, unit="us", error_is_null=True)
    return text.to(TEXT).checked(parse, f"a date of the form {pattern}").to(DATE)


def _substring(texts: pa.Array, start: int, length: int | None = None) -> pa.Array:
    if start < 1 or (length or 0) < 0:
        raise ValueError("the start of a substring counts from 1, and its length from 0")
    return pc.utf8_slice_codeunits(texts, start - 1, None if length is None else start - 1 + length)


def _like(texts: pa.Array, pattern: str, ignore_case: bool = False) -> pa.Array:
    """SQL has no escape character unless one is named. Arrow has the backslash."""
    return pc.match_like(texts, pattern.replace("\\", "\\\\"), ignore_case=ignore_case)


def _on(kind: str, function: Callable, *types: type) -> Callable[..., Operand]:
    """A function of one operand, and of constants of these types."""

    def apply(operand: Operand, *others: Operand) -> Operand:
        settings = list(map(_setting, others, types))
        return operand.to(kind).each(lambda cells: function(cells, *settings))

    return apply


def _of_time(function: Callable, operand: Operand) -> Operand:
    """A time of day, such as 9:30, is given a date first."""

    def dated(texts: pa.Array) -> pa.Array:
        padded = pc.replace_substring_regex(texts, r"^(\d:)", r"0\1")
        return pc.replace_substring_regex(padded, r"^(\d\d:[\d:.]+)$", r"1970-01-01 \1")

    moments = operand if kind_of(operand.type) == DATE else operand.to(TEXT).each(dated)
    return moments.to(DATE).each(function)


def _setting(operand: Operand, kind: type) -> Any:
    if not operand.is_constant or type(value := operand.cells[0].as_py()) is not kind:
        wanted = "text in quotes" if kind is str else "a whole number"
        raise ValueError(f"a function's pattern, position or format must be {wanted}")
    return value


_FUNCTIONS: dict[str, Callable[..., Operand]] = {
    "and": partial(_connect, pc.and_kleene),
    "or": partial(_connect, pc.or_kleene),
    "not": _on(BOOLEAN, pc.invert),
    "if": _if,
    "try": lambda operand: operand._replace(faults=()),
    "is_null": partial(_strict, pc.is_null),
    "coalesce": lambda *operands: _strict(pc.coalesce, *alike(*operands)),
    "greatest": lambda *operands: _strict(pc.max_element_wise, *_comparable(operands)),
    "least": lambda *operands: _strict(pc.min_element_wise, *_comparable(operands)),
    "eq": partial(_equality, pc.equal),
    "neq": partial(_equality, pc.not_equal),
    "lt": partial(_ordering, pc.less),
    "lte": partial(_ordering, pc.less_equal),
    "gt": partial(_ordering, pc.greater),
    "gte": partial(_ordering, pc.greater_equal),
    "add": partial(_sum, "add"),
    "sub": partial(_sum, "subtract"),
    "mul": partial(_arithmetic, "multiply"),
    "neg": partial(_arithmetic, "negate"),
    "abs": partial(_arithmetic, "abs"),
    "div": _divide,
    "mod": _remainder,
    "round": _round,
    "floor": lambda number: _as_float(number).each(pc.floor),
    "ceil": lambda number: _as_float(number).each(pc.ceil),
    "integer": _to_integer,
    "number": _as_float,
    "text": lambda operand: operand.to(TEXT),
    "boolean": lambda operand: operand.to(BOOLEAN),
    "timestamp": lambda operand: operand.to(DATE),
    "date": _on(DATE, lambda moments: pc.floor_temporal(moments, unit="day").cast(pa.date32())),
    "strptime": _strptime,
    **{part: _on(DATE, getattr(pc, part)) for part in ("year", "quarter", "month", "day")},
    **{part: partial(_of_time, getattr(pc, part)) for part in ("hour", "minute")},
    "dayofweek": _on(DATE, partial(pc.day_of_week, week_start=7)),
    "isodow": _on(DATE, partial(pc.day_of_week, count_from_zero=False)),
    "length": _length,
    "concat": _concat,
    "lower": _on(TEXT, pc.utf8_lower),
    "upper": _on(TEXT, pc.utf8_upper),
    "trim": _on(TEXT, pc.utf8_trim_whitespace),
    "like": _on(TEXT, _like, str),
    "ilike": _on(TEXT, partial(_like, ignore_case=True), str),
    "contains": _on(TEXT, pc.match_substring, str),
    "starts_with": _on(TEXT, pc.starts_with, str),
    "ends_with": _on(TEXT, pc.ends_with, str),
    "regexp_matches": _on(TEXT, pc.match_substring_regex, str),
    "replace": _on(
        TEXT, lambda t, old, new: pc.replace_substring(t, old, new) if old else t, str, str
    ),
    "substring": _on(TEXT, _substring, int, int),
    "left": _on(TEXT, lambda texts, n: pc.utf8_slice_codeunits(texts, 0, n), int),
    "right": _on(TEXT, lambda texts, n: pc.utf8_slice_codeunits(texts, -n, None if n else 0), int),
}


def _comparable(operands: tuple[Operand, ...]) -> list[Operand]:
    """As numbers, unless one is a date."""
    kind = DATE if any(kind_of(operand.type) == DATE for operand in operands) else NUMBER
    return alike(*(operand.to(kind) for operand in operands))
