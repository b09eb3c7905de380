"""One measure for Rankle and a peer, its target, and the table of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import median, quantiles

from benchmarks.bench import TRACERS, Tool

Samples = Mapping[Tool, Sequence[float]]


@dataclass(frozen=True)
class Row:
    measure: str
    unit: str
    rankle: Sequence[float]
    peer: Sequence[float]
    # The untraced figure, where the others are differences from it.
    plain: Sequence[float] = ()
    # Targets for Rankle's median: in `unit`, and as a part of the peer's.
    at_most: float | None = None
    ratio_at_most: float | None = None
    peer_name: str = "EZTrace"
    # The target for a rate, in `unit`.
    at_least: float | None = None

    @property
    def ratio(self) -> float | None:
        theirs = median(self.peer) if self.peer else 0
        return median(self.rankle) / theirs if theirs > 0 else None

    @property
    def met(self) -> bool | None:
        if self.at_least is not None:
            return median(self.rankle) >= self.at_least
        if self.at_most is not None:
            return median(self.rankle) <= self.at_most
        if self.ratio_at_most is not None:
            return median(self.rankle) <= self.ratio_at_most * median(self.peer)
        return None

    @property
    def target(self) -> str:
        if self.at_least is not None:
            return f">= {self.at_least:g}"
        if self.at_most is not None:
            return f"<= {self.at_most:g}"
        return "" if self.ratio_at_most is None else f"ratio <= {self.ratio_at_most:g}"

    def to_json(self) -> dict[str, object]:
        theirs = median(self.peer) if self.peer else None
        medians = {"rankle_median": median(self.rankle), "peer_median": theirs}
        return asdict(self) | medians | {"ratio": self.ratio, "met": self.met}


def against_plain(samples: Samples, compare: Callable[[float, float], float]) -> list[list[float]]:
    """Compares Rankle's samples, then EZTrace's, each with the plain run of the same repeat."""
    return [list(map(compare, samples[tool], samples[Tool.NONE])) for tool in TRACERS]


def summarise(samples: Sequence[float]) -> str:
    def short(value: float) -> str:
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"

    if len(samples) < 2:
        return "".join(map(short, samples))
    low, middle, high = quantiles(samples, n=4, method="inclusive")
    return f"{short(middle)} [{short(low)}, {short(high)}]"


def format_table(rows: Sequence[Row]) -> str:
    lines = [["measure", "unit", "Rankle", "peer", "", "ratio", "target", ""]]
    for row in rows:
        ratio = "" if row.ratio is None else f"{row.ratio:.3g}"
        verdict = {True: "met", False: "MISSED", None: ""}[row.met]
        figures = [summarise(row.rankle), row.peer_name if row.peer else "", summarise(row.peer)]
        lines.append([row.measure, row.unit, *figures, ratio, row.target, verdict])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join([*table, "", "Figures are medians, with the quartiles in brackets."])
