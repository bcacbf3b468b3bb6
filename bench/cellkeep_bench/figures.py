"""Measurements, and the targets that they are judged by."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal, TypeVar

T = TypeVar("T")
Unit = Literal["seconds", "bytes", "percent", "count"]
SCALES: dict[Unit, list[tuple[float, str]]] = {
    "seconds": [(1, "s"), (1e-3, "ms")],
    "bytes": [(1e9, "GB"), (1e6, "MB"), (1e3, "KB")],
    "percent": [(1, "%")],
    "count": [(1, "")],
}


def digits(number: float) -> str:
    return f"{number:.0f}" if abs(number) >= 99.5 else f"{float(f'{number:.3g}'):g}"


def scale_of(value: float, unit: Unit) -> tuple[float, str]:
    return next((each for each in SCALES[unit] if abs(value) >= each[0]), SCALES[unit][-1])


def amount(value: float, unit: Unit) -> str:
    size, symbol = scale_of(value, unit)
    return f"{digits(value / size)} {symbol}".rstrip()


@dataclass
class Figure:
    """One sample a round. Less is always better."""

    name: str
    samples: list[float]
    unit: Unit = "seconds"

    @property
    def median(self) -> float:
        return median(self.samples)

    def __str__(self) -> str:
        text = amount(self.median, self.unit)
        if len(self.samples) == 1:
            return text
        size, _ = scale_of(self.median, self.unit)
        return f"{text} ({digits(min(self.samples) / size)} to {digits(max(self.samples) / size)})"


@dataclass
class Row:
    work: str
    ours: Figure
    beside: list[Figure] = field(default_factory=list)
    # A target is a least ratio of the first of `beside` to ours, or a limit on ours.
    ratio: float | None = None
    under: float | None = None

    def comparison(self, other: Figure) -> str:
        ratio = other.median / self.ours.median
        return f"{digits(ratio)}x better" if ratio >= 1 else f"{digits(1 / ratio)}x WORSE"

    @property
    def target(self) -> str:
        if self.under is not None:
            return f"under {amount(self.under, self.ours.unit)}"
        if self.ratio is None:
            return ""
        if self.ratio < 1:
            return f"within {digits(1 / self.ratio)}x"
        return "no worse" if self.ratio == 1 else f"{digits(self.ratio)}x"

    @property
    def verdict(self) -> str:
        if self.under is not None:
            met = self.ours.median < self.under
        elif self.ratio is not None:
            met = self.beside[0].median >= self.ratio * self.ours.median
        else:
            return ""
        return "met" if met else "MISSED"


def in_rotation(contenders: Sequence[T], rounds: int) -> Iterator[T]:
    """Each contender once a round, with another one first in each."""
    for first in range(rounds):
        for index in range(len(contenders)):
            yield contenders[(first + index) % len(contenders)]


def interleave(
    contenders: Sequence[T], rounds: int, measure: Callable[[T], float], unit: Unit = "seconds"
) -> list[Figure]:
    figures = {str(each): Figure(str(each), [], unit) for each in contenders}
    for each in in_rotation(contenders, rounds):
        figures[str(each)].samples.append(measure(each))
    return list(figures.values())


def rows(
    work: str, ours: Iterable[Figure], beside: list[Figure], ratios: Iterable[float | None]
) -> list[Row]:
    return [Row(work, figure, beside, ratio) for figure, ratio in zip(ours, ratios, strict=True)]


def difference(minuend: Figure, subtrahend: Figure, name: str) -> Figure:
    pairs = zip(minuend.samples, subtrahend.samples, strict=True)
    return Figure(name, [left - right for left, right in pairs], minuend.unit)
