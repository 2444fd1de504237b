"""A measurement beside its target."""

from dataclasses import dataclass

MS = 1000


@dataclass(frozen=True)
class Row:
    what: str
    measured: str
    target: str
    met: bool
    note: str = ""

    def __str__(self) -> str:
        verdict = "met" if self.met else "MISSED"
        return f"{self.what:<30}{self.measured:<40}{self.target:<22}{verdict}"


def ratio(what: str, ours: float, baseline: float, unit: str, *, at_most: float) -> Row:
    measured = f"{ours / baseline:.2f}x ({ours:.1f} {unit}, baseline {baseline:.1f} {unit})"
    return Row(what, measured, f"at most {at_most:g}x", ours / baseline <= at_most)


def ceiling(what: str, value: float, unit: str, *, at_most: float, note: str = "") -> Row:
    return Row(what, f"{value:.1f} {unit}", f"at most {at_most:g} {unit}", value <= at_most, note)


def floor(what: str, value: float, unit: str, *, at_least: float, note: str = "") -> Row:
    return Row(what, f"{value:.0f} {unit}", f"at least {at_least:g}", value >= at_least, note)
