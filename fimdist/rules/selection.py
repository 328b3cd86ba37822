"""Which rules are wanted, checked before any work starts."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from fimdist.options import as_labels, as_threshold, check_choice, whole_number
from fimdist.rules.measures import EXTRA, STANDARD


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The options of `Itemsets.rules`. Values may come as users type them, such as "80%"."""

    min_confidence: Fraction
    min_lift: Fraction | None
    max_consequent: int | None
    antecedent: tuple
    consequent: tuple
    drop_redundant: bool
    measures: tuple[str, ...]

    def __post_init__(self) -> None:
        fields = vars(self)  # The class is frozen, so tidied values go in through its dict.
        for name in ("min_confidence", "min_lift"):
            fields[name] = as_threshold(name, fields[name])
        if self.max_consequent is not None:
            fields["max_consequent"] = whole_number("max_consequent", self.max_consequent)
        for name in ("antecedent", "consequent", "measures"):
            fields[name] = as_labels(fields[name])
        for name in self.measures:
            check_choice("measures", name, (*EXTRA, "all", *STANDARD))
        everything = "all" in self.measures
        fields["measures"] = tuple(name for name in EXTRA if everything or name in self.measures)

    def as_record(self) -> dict[str, Any]:
        """The options in plain types, for a manifest."""
        return {
            "min_confidence": str(self.min_confidence),
            "min_lift": None if self.min_lift is None else str(self.min_lift),
            "max_consequent": self.max_consequent,
            "antecedent": sorted(map(str, self.antecedent)),
            "consequent": sorted(map(str, self.consequent)),
            "drop_redundant": bool(self.drop_redundant),
            "measures": list(self.measures),
        }
