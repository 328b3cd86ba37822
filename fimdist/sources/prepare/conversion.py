"""Cells of any type as numbers, dates, truth values or text. One that is no such thing is null."""

from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, from_strings
from fimdist.core.labels.encoding import filled_mask, is_text, plain

TEXT, NUMBER, DATE, BOOLEAN = "text", "a number", "a date", "true or false"
_MOMENT = pa.timestamp("us")

NUMBER_PATTERN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# What leaves no doubt, with the marks of thousands to remove. 1,234 could be either.
_THOUSANDS = {
    r"^[+-]?\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})$": ",",
    r"^[+-]?\d{1,3}((\.\d{3})+,\d\d?|(\.\d{3}){2,})$": r"\.",
    r"^[+-]?\d{1,3}([\p{Zs}']\d{3})+([.,]\d+)?$": r"[\p{Zs}']",
}
_DECIMAL_COMMA = r"^([+-]?0),(\d+)$|^([+-]?\d+),(\d\d?|\d{4,})$"
_DAY = r"^(\d{4})[-/]?(\d\d)[-/]?(\d\d)"
_ISO_MOMENT = r"^\d{4}-\d\d-\d\d([ T]\d\d(:\d\d(:\d\d(\.\d+)?)?)?(Z|[+-]\d\d(:?\d\d)?)?)?$"
_ZONED = r"[ T].*[Z+-]"
_TRUE, _FALSE = ["true", "t", "yes", "y", "1"], ["false", "f", "no", "n", "0"]


def kind_of(kind: pa.DataType) -> str:
    if pa.types.is_dictionary(kind):
        return kind_of(kind.value_type)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return NUMBER
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return DATE
    return BOOLEAN if pa.types.is_boolean(kind) else TEXT


def empty_as_null(cells: pa.Array) -> pa.Array:
    """Empty text and NaN are null."""
    filled = filled_mask(cells := plain(cells))
    return cells if filled is None else only(cells, from_numpy(filled))


def only(cells: pa.Array, kept: pa.Array) -> pa.Array:
    """The others become null."""
    return cells if kept.true_count == len(kept) else pc.if_else(kept, cells, _null(cells.type))


def converted(cells: pa.Array, kind: str) -> pa.Array:
    """`cells` has no dictionary. Times with a zone become UTC."""
    if pa.types.is_null(cells.type) or pa.types.is_boolean(cells.type):
        types = {NUMBER: pa.int64(), BOOLEAN: pa.bool_(), TEXT: pa.string()}
        return cells.cast(types[kind]) if kind in types else pa.nulls(len(cells), _MOMENT)
    if kind == kind_of(cells.type) == DATE:
        return cells.cast(_MOMENT, safe=False)
    if kind == kind_of(cells.type) == NUMBER and not pa.types.is_decimal(cells.type):
        return cells
    texts = cells if is_text(cells.type) else cells.cast(pa.string())
    if kind == TEXT:
        return texts
    parse = {NUMBER: _numbers, DATE: _moments, BOOLEAN: _truths}[kind]
    return parse(empty_as_null(pc.utf8_trim_whitespace(texts)))


def _numbers(texts: pa.Array) -> pa.Array:
    if not pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-")).false_count:
        with suppress(pa.ArrowInvalid):  # such as for more than 64 bits
            return texts.cast(pa.int64())
    if (valid := pc.match_substring_regex(texts, NUMBER_PATTERN)).false_count:
        texts = pc.replace_substring(texts, "\N{MINUS SIGN}", "-")
        for form, mark in _THOUSANDS.items():
            if (grouped := pc.match_substring_regex(texts, form)).true_count:
                texts = pc.if_else(grouped, pc.replace_substring_regex(texts, mark, ""), texts)
        texts = pc.replace_substring_regex(texts, _DECIMAL_COMMA, r"\1\3.\2\4")
        valid = pc.match_substring_regex(texts, NUMBER_PATTERN)
    return only(texts, valid).cast(pa.float64())


def _moments(texts: pa.Array) -> pa.Array:
    with suppress(pa.ArrowInvalid):
        return texts.cast(_MOMENT)
    texts = pc.replace_substring_regex(texts, _DAY, r"\1-\2-\3")
    texts = only(texts, pc.match_substring_regex(texts, _ISO_MOMENT))
    texts = pc.replace_substring_regex(texts, r"(\.\d{6})\d+", r"\1")
    zoned = pc.match_substring_regex(texts, _ZONED)
    try:
        utc = only(texts, zoned).cast(pa.timestamp("us", "UTC")).cast(_MOMENT)
        return pc.coalesce(utc, only(texts, pc.invert(zoned)).cast(_MOMENT))
    except pa.ArrowInvalid:  # One is no day of the calendar, and Arrow does not say which.
        if len(texts) == 1:
            return pa.nulls(1, _MOMENT)
        half = len(texts) // 2
        return pa.concat_arrays([_moments(texts[:half]), _moments(texts[half:])])


def _truths(texts: pa.Array) -> pa.Array:
    words = pc.utf8_lower(texts).cast(pa.string())
    return only(pc.is_in(words, from_strings(_TRUE)), pc.is_in(words, from_strings(_TRUE + _FALSE)))


def _null(kind: pa.DataType) -> pa.Scalar:
    return pa.nulls(1, kind)[0]


def constants(values: list[Any]) -> pa.Array:
    """Python values of one type. `pa.array` would import pandas."""
    if values[0] is None:
        return pa.nulls(len(values))
    if isinstance(values[0], str):
        return from_strings(values)
    if isinstance(values[0], bool | int | float):
        numbers = np.array(values)
        return from_numpy(numbers.astype(float) if numbers.dtype == object else numbers)
    unit, kind = ("M8", _MOMENT) if isinstance(values[0], datetime) else ("m8", pa.duration("us"))
    return from_numpy(np.array(values, f"{unit}[us]").view(np.int64)).cast(kind)
