"""Thresholds for treatment. Those that come with greenfly are in rules.toml, each with its source."""

import math
import tomllib
from dataclasses import dataclass
from pathlib import Path

from greenfly.errors import GreenflyError
from greenfly.io.documents import MALFORMED, cause_of, read_text
from greenfly.monitor.records import PLURALS, Kind

_BUNDLED = Path(__file__).with_suffix(".toml")
_UNITS = ("leaf", "plant", "stem")
_MOST = 1e6


@dataclass(frozen=True)
class Rule:
    """Either a `mean` of aphids a unit, or a `share` of units with more than `over` aphids."""

    name: str
    unit: Kind
    source: str
    mean: float | None = None
    share: float | None = None
    over: float = 0
    crop: str = ""
    species: str = ""
    region: str = ""
    stage: str = ""
    note: str = ""
    must_rise: bool = False
    least_infested: float = 0
    """The share of units that must hold an aphid as well."""

    def __post_init__(self) -> None:
        for field in ("source", "crop", "species", "region", "stage", "note"):
            if not isinstance(getattr(self, field), str):
                raise ValueError(f"the rule {self.name} needs its `{field}` in quotes")
        if self.unit not in _UNITS:
            raise ValueError(f"the rule {self.name} needs a unit of {', '.join(_UNITS)}; a board only warns")
        if (self.mean is None) == (self.share is None):
            raise ValueError(f"the rule {self.name} needs either `mean` or `share`")
        if not (0 < (self.share or 0) < 1 or 0.01 <= (self.mean or math.nan) <= _MOST) or not 0 <= self.over <= _MOST:
            raise ValueError(f"the rule {self.name} needs a mean from 0.01 to {_MOST:,.0f}, or a share between 0 and 1")
        if not 0 <= self.least_infested <= 1:
            raise ValueError(f"the rule {self.name} needs `least_infested` between 0 and 1")

    @property
    def wording(self) -> str:
        if self.share is None:
            return f"{self.mean:g} aphids a {self.unit}"
        return f"{self.share:.0%} of {PLURALS[self.unit]} with {f'over {self.over:g} ' * bool(self.over)}aphids"


def own_rule(threshold: float, unit: Kind) -> Rule:
    try:
        return Rule("of your own", unit, "Your own threshold", mean=threshold)
    except ValueError as error:
        raise GreenflyError(f"The threshold cannot be used: {error}.") from None


def read_rules(own: Path | None = None) -> dict[str, Rule]:
    """Ours, and those in the user's file, which win over ours of the same name."""
    rules: dict[str, Rule] = {}
    for file in filter(None, (_BUNDLED, own)):
        try:
            rules |= {name.lower(): Rule(name, **entry) for name, entry in tomllib.loads(read_text(file)).items()}
        except MALFORMED as error:
            cause = str(error).replace("Rule.__init__()", "a rule") if isinstance(error, TypeError) else cause_of(error)
            raise GreenflyError(f"{file}: its rules cannot be read ({cause}). See docs/decisions.md.") from error
    return rules


def rule_named(name: str, rules: dict[str, Rule]) -> Rule:
    if name.lower() in rules:
        return rules[name.lower()]
    lack = "No threshold for pepper could be confirmed" if "pepper" in name.lower() else f"There is no rule {name!r}"
    raise GreenflyError(
        f"{lack}. Ask your adviser for one and give it with --threshold, or choose from: {', '.join(rules)}."
    )
