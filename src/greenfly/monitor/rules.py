"""Thresholds, ours and the user's.

A new threshold is a table in rules.toml, with its source. A new kind of condition is a field of `Rule` and a check in
decision.py.
"""

import tomllib
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from greenfly.errors import GreenflyError, validation_cause
from greenfly.io.documents import MALFORMED, cause_of, read_text
from greenfly.monitor.records import PLURALS, Kind

_BUNDLED = Path(__file__).with_suffix(".toml")


class Rule(BaseModel, strict=True, frozen=True, extra="forbid"):
    """Either a `mean` of aphids a unit, or a `share` of units with more than `over` aphids."""

    name: str = ""
    """Of its table, as written."""
    unit: Literal["leaf", "plant", "stem"]
    """A board only warns."""
    source: str
    mean: float | None = Field(default=None, ge=0.01, le=1e6, allow_inf_nan=False)
    share: float | None = Field(default=None, gt=0, lt=1)
    over: float = Field(default=0, ge=0, le=1e6)
    crop: str = ""
    species: str = ""
    region: str = ""
    stage: str = ""
    note: str = ""
    must_rise: bool = False
    least_infested: float = Field(default=0, ge=0, le=1)
    """The share of units that must hold an aphid as well."""

    @field_validator("unit", mode="before")
    @classmethod
    def _in_any_case(cls, unit: object) -> object:
        return unit.strip().lower() if isinstance(unit, str) else unit

    @model_validator(mode="after")
    def _has_one_threshold(self) -> Self:
        if (self.mean is None) == (self.share is None):
            raise ValueError("it needs either `mean` or `share`")
        return self

    @property
    def wording(self) -> str:
        if self.share is None:
            return f"{self.mean:g} aphids a {self.unit}"
        aphids = f"over {self.over:g} aphids" if self.over else "aphids"
        return f"{self.share:.0%} of {PLURALS[self.unit]} with {aphids}"


def read_rules(own: Path | None = None) -> dict[str, Rule]:
    """Ours, and those in the user's file, which win over ours of the same name."""
    rules = {}
    for file in filter(None, (_BUNDLED, own)):
        try:
            for name, entry in tomllib.loads(read_text(file)).items():
                rules[name.lower()] = Rule.model_validate(entry).model_copy(update={"name": name})
        except MALFORMED as error:
            cause = f"[{name}]: {validation_cause(error)}" if isinstance(error, ValidationError) else cause_of(error)
            raise GreenflyError(f"{file}: its rules cannot be read ({cause}). See docs/decisions.md.") from error
    return rules


def rule_named(name: str, rules: dict[str, Rule]) -> Rule:
    if name.lower() in rules:
        return rules[name.lower()]
    lack = "No threshold for pepper could be confirmed" if "pepper" in name.lower() else f"There is no rule {name!r}"
    raise GreenflyError(
        f"{lack}. Ask your adviser for one and give it with --threshold, or choose from: {', '.join(rules)}."
    )


def own_rule(threshold: float, unit: Kind) -> Rule:
    try:
        return Rule.model_validate({"unit": unit, "source": "Your own threshold", "mean": threshold})
    except ValidationError as error:
        raise GreenflyError(f"The threshold cannot be used: {validation_cause(error)}.") from None
