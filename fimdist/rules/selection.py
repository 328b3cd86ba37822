"""Which rules are wanted, checked before any work starts."""

import warnings
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from typing import Any, Literal, NamedTuple, get_args

from fimdist.errors import FimdistWarning, OptionError
from fimdist.options import (
    Query,
    as_labels,
    as_plain,
    check_choice,
    tidy_options,
)
from fimdist.rules.measures import AGAINST_SUBRULES, EXTRA, STANDARD

Ranking = Literal["leverage", "lift", "confidence"]

DEFAULT_CONFIDENCE = Fraction(4, 5)
DEFAULT_TOP_K, DEFAULT_SIGNIFICANCE = 100, 0.05


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The options of `Itemsets.rules`. Values may come as users type them, such as "80%"."""

    min_confidence: Fraction | None = None
    min_lift: Fraction | None = None
    min_improvement: Fraction | None = None
    significance: Fraction | None = None
    top_k: int | None = None
    by: Ranking = "leverage"
    min_length: int = 1
    max_length: int | None = None
    max_consequent: int | None = 1
    antecedent: tuple = ()
    antecedent_from: tuple = ()
    consequent: tuple = ()
    include: tuple = ()
    drop_redundant: bool = False
    measures: tuple[str, ...] = ()
    has_default_confidence: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        values = vars(self)  # The class is frozen, so tidied values go in through its dict.
        values["has_default_confidence"] = self.min_confidence is None and not self.top_k
        if self.min_confidence is None:
            values["min_confidence"] = 0 if self.top_k else DEFAULT_CONFIDENCE
        tidy_options(self)
        values["measures"] = as_labels(self.measures)
        values["drop_redundant"] = bool(self.drop_redundant)
        check_choice("by", self.by, get_args(Ranking))
        values["measures"] = self._measures()
        self._check_agreement()

    def _measures(self) -> tuple[str, ...]:
        for name in self.measures:
            check_choice("measures", name, (*EXTRA, *AGAINST_SUBRULES, "all", *STANDARD))
        wanted = {*self.measures, *(EXTRA if "all" in self.measures else ())}
        wanted |= {"improvement"} if self.min_improvement is not None else set()
        wanted |= {"productive_p"} if self.significance else set()
        return tuple(name for name in (*EXTRA, *AGAINST_SUBRULES) if name in wanted)

    def _check_agreement(self) -> None:
        if self.max_length is not None and self.max_length < max(self.min_length, 2):
            raise OptionError(
                f"max_length={self.max_length} is below min_length or leaves no room for a rule: "
                "it counts the items of both sides, which are at least two"
            )
        if "productive_p" in self.measures and self.max_consequent != 1:
            raise OptionError(
                "significance=... and productive_p test rules with one item on the right; "
                "leave out max_consequent"
            )

    @property
    def named(self) -> tuple:
        """The items that the options name."""
        return as_labels(self.antecedent + self.antecedent_from + self.consequent + self.include)

    @property
    def extras(self) -> dict[str, str]:
        """The measures that must be stored, as they do not follow from a rule's own counts."""
        return {name: "float64" for name in self.measures if name in AGAINST_SUBRULES}

    @property
    def must_improve(self) -> bool:
        """Whether a rule must beat its subrules."""
        return bool(self.drop_redundant or self.min_improvement or self.significance)

    @property
    def needs_only_generators(self) -> bool:
        """Whether every rule is a generator, which has no subset of equal count, and one item."""
        return self.must_improve and self.max_consequent == 1

    def remark_on_default_confidence(self) -> None:
        if self.has_default_confidence:
            remark = "The least confidence is 80% by default; for more, try min_confidence=0.2"
            warnings.warn(remark, FimdistWarning, stacklevel=4)

    def as_record(self) -> dict[str, Any]:
        """The options in plain types, for a manifest. Those added since 0.1 appear if set."""
        record = {name: as_plain(value) for name, value in vars(self).items()}
        record["measures"] = list(self.measures)
        del record["has_default_confidence"]
        unset = {f.name for f in fields(self) if getattr(self, f.name) == f.default}
        unset -= {"by"} if self.top_k else set()
        return {name: value for name, value in record.items() if name not in unset - _ALWAYS}


_ALWAYS = {"min_lift", "max_consequent", "antecedent", "consequent", "drop_redundant", "measures"}


class RuleQuery(NamedTuple):
    """The options of `mine_rules`: which itemsets count, and which of their rules are wanted."""

    itemsets: Query
    selection: Selection
    is_default: bool  # neither a threshold nor top_k was given

    @classmethod
    def of(cls, **options: Any) -> "RuleQuery":
        own = {f.name: options.pop(f.name) for f in fields(Selection) if f.name in options}
        has_threshold = any(options.get(name) is not None for name in ("min_support", "min_count"))
        is_default = not has_threshold and own.get("top_k") is None
        if is_default:
            own["top_k"] = DEFAULT_TOP_K
            if own.get("significance") is None and own.get("max_consequent", 1) == 1:
                own["significance"] = DEFAULT_SIGNIFICANCE
        selection = Selection(**own)
        if not has_threshold:
            options["min_count"] = 1
            if selection.by != "leverage":
                raise OptionError(
                    f'by="{selection.by}" favours rules that rest on one or two transactions; '
                    "give min_support or min_count too"
                )
        itemsets = Query(**options, include=selection.include)
        if itemsets.target == "maximal":
            raise OptionError('rules need the counts that target="maximal" leaves out; omit it')
        # Closed itemsets give the same rules as all, so the job may mine whichever suits it.
        return cls(replace(itemsets, target="all", include=()), selection, is_default)

    def as_record(self) -> dict[str, Any]:
        return self.itemsets.as_record() | self.selection.as_record()

    def remark_on_defaults(self, options: dict[str, Any], rules: int) -> None:
        """Say what was chosen for the user, given a result's options and its number of rules."""
        remarks, risk = [], self.selection.significance
        if self.is_default:
            remarks.append(
                f"With no threshold, this finds the rules of most leverage: top_k={DEFAULT_TOP_K}"
                + (f" and significance={float(risk):g}" if risk else "")
                + ". For others, give top_k, min_support or min_count, or name an item with "
                "consequent=..."
            )
        if least := options.get("min_leverage"):
            remarks.append(
                f"Rules with a leverage under {least:.2g} are too many to search quickly, and were "
                f"left out. Give max_length=3 for short rules, or top_k={DEFAULT_TOP_K} to go on."
            )
        for remark in remarks:
            warnings.warn(remark, FimdistWarning, stacklevel=4)
        if not rules:
            self.selection.remark_on_default_confidence()
