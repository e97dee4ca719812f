"""Draws each row's speed against its baseline, as SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import geometric_mean

from bench.svg import page, text

WIDTH, LEFT, RIGHT, TOP, ROW = 860, 300, 190, 62, 27
LOWEST, HIGHEST = 0.7, 4
TICKS = 0.7, 1, 1.5, 2, 3, 4
FASTER, SLOWER = "#0072b2", "#d55e00"


def _x(ratio: float) -> int:
    share = math.log(min(max(ratio, LOWEST), HIGHEST) / LOWEST, HIGHEST / LOWEST)
    return round(LEFT + share * (WIDTH - LEFT - RIGHT))


def _column(number: int) -> int:
    return WIDTH - RIGHT + 70 + 52 * number


def _frame(title: str, rows: int) -> Iterator[str]:
    bottom = TOP + rows * ROW - ROW // 2
    yield text(10, 20, title, "start")
    for tick in TICKS:
        colour = "#222" if tick == 1 else "#ddd"
        yield f'<path d="M{_x(tick)} {TOP - 14}V{bottom}" stroke="{colour}"/>'
        label = f"{tick:g}x" + " or more" * (tick == HIGHEST)
        yield text(_x(tick), bottom + 16, label, "middle")
    for number, heading in enumerate(("Worst", "Mean", "Best")):
        yield text(_column(number), TOP - 20, heading, "end")


def _strip(y: int, name: str, ratios: Sequence[float]) -> Iterator[str]:
    yield text(LEFT - 12, y + 4, name, "end")
    for colour in FASTER, SLOWER:
        # The dots take several heights, so that fewer hide each other.
        dots = "".join(
            f"M{_x(ratio)} {y + number * 7 % 13 - 6}h0"
            for number, ratio in enumerate(ratios)
            if (ratio >= 1) == (colour == FASTER)
        )
        yield (
            f'<path d="{dots}" stroke="{colour}" stroke-width="5" '
            'stroke-linecap="round" opacity="0.7"/>'
        )
    mean = geometric_mean(ratios)
    yield f'<path d="M{_x(mean)} {y - 10}v20" stroke="#222" stroke-width="3"/>'
    for number, value in enumerate((min(ratios), mean, max(ratios))):
        colour = SLOWER if value < 1 else "#222"
        yield text(_column(number), y + 4, f"{value:.2f}", "end", colour)


def speed_chart(title: str, series: Mapping[str, Sequence[float]]) -> str:
    """A strip for each series, with a dot for each ratio and a bar at their mean."""
    parts = list(_frame(title, len(series)))
    for number, (name, ratios) in enumerate(series.items()):
        parts += _strip(TOP + number * ROW, name, ratios)
    return page(WIDTH, TOP + len(series) * ROW + 16, parts)
