"""A measurement beside its target."""

from dataclasses import dataclass

MS = 1000


@dataclass(frozen=True)
class Row:
    what: str
    measured: str
    target: str = ""  # Some figures are only there to be known.
    met: bool = True
    note: str = ""

    def __str__(self) -> str:
        verdict = "met" if self.met else "MISSED"
        against = f"{self.target:<22}{verdict}" if self.target else "no target"
        return f"{self.what:<30}{self.measured:<40}{against}"


def ratio(
    what: str,
    ours: float,
    baseline: float,
    unit: str,
    *,
    at_most: float | None = None,
    of: str = "baseline",
) -> Row:
    measured = f"{ours / baseline:.2f}x ({ours:.1f} {unit}, {of} {baseline:.1f} {unit})"
    if at_most is None:
        return Row(what, measured)
    return Row(what, measured, f"at most {at_most:g}x", ours / baseline <= at_most)


def ceiling(what: str, value: float, unit: str, *, at_most: float, note: str = "") -> Row:
    return Row(what, f"{value:.1f} {unit}", f"at most {at_most:g} {unit}", value <= at_most, note)


def floor(what: str, value: float, unit: str, *, at_least: float, note: str = "") -> Row:
    return Row(what, f"{value:.0f} {unit}", f"at least {at_least:g}", value >= at_least, note)
