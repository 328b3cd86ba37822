"""Whether a condition can hold for any of some rows, of which only the extremes are known."""

from collections.abc import Mapping

import pyarrow as pa

from fimdist.sources.prepare.conversion import BOOLEAN, DATE, TEXT, kind_of
from fimdist.sources.prepare.sql.functions import evaluate
from fimdist.sources.prepare.sql.terms import Call, Constant, Reference, Term, call, columns_of

_ORDERINGS = ("lt", "lte", "gt", "gte")
# These never give less for a later date.
_RISING = ("date", "timestamp", "year")


def may_be(wanted: bool, term: Term, extremes: Mapping[str, pa.Array]) -> bool:
    """False only if no row gives `wanted`.

    A column in `extremes` has the one cell that all rows share, or else its least and greatest.
    """
    if isinstance(term, Call) and term.function == "not":
        return may_be(not wanted, term.arguments[0], extremes)
    if isinstance(term, Call) and term.function in ("and", "or"):
        needs_all = (term.function == "and") == wanted
        return (all if needs_all else any)(may_be(wanted, t, extremes) for t in term.arguments)
    names = columns_of(term)
    if not all(name in extremes for name in names):
        return True
    if any(len(extremes[name]) > 1 for name in names):
        if not isinstance(term, Call) or not _rises(term, extremes):
            return True
        this, *others = term.arguments
        if term.function in ("eq", "in"):
            pairs = (call("and", call("gte", this, o), call("lte", this, o)) for o in others)
            return may_be(wanted, call("or", *pairs), extremes)
        if term.function not in _ORDERINGS:
            return True
    outcome = evaluate(term, extremes).to(BOOLEAN)
    return bool(outcome.faults) or wanted in outcome.cells.to_pylist()


def _rises(comparison: Call, extremes: Mapping[str, pa.Array]) -> bool:
    """Whether it sets constants against one column, in the order that the extremes are in."""
    this, *others = sorted(comparison.arguments, key=lambda term: not columns_of(term))
    if any(map(columns_of, others)):
        return False
    if isinstance(this, Call) and this.function in _RISING:
        (this,) = this.arguments
        return isinstance(this, Reference) and kind_of(extremes[this.column].type) == DATE
    if not isinstance(this, Reference):
        return False
    are_text = (isinstance(other, Constant) and isinstance(other.value, str) for other in others)
    return kind_of(extremes[this.column].type) != TEXT or all(are_text)
