"""Places timed results under an H200's roofline, and plots them."""

import math
from collections.abc import Iterator, Mapping, Sequence

from bench.results import PEAK_TB_PER_S, PEAK_TFLOPS, Record
from bench.svg import page, text

COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
WIDTH, HEIGHT, MARGIN = 760, 440, 50
# The powers of ten that the axes span.
INTENSITIES, RATES = range(-1, 5), range(-2, 4)


def roof_tflops(flops_per_byte: float) -> float:
    return min(PEAK_TFLOPS, PEAK_TB_PER_S * flops_per_byte)


def share_of_roof(record: Record) -> float:
    """Zero for a result with no arithmetic to speak of."""
    if not (record.get("flops_per_byte") and record.get("tflops")):
        return 0
    return float(record["tflops"]) / roof_tflops(record["flops_per_byte"])


def _along(value: float, powers: range, length: int) -> float:
    share = (math.log10(value) - powers[0]) / (len(powers) - 1)
    return MARGIN + min(max(share, 0), 1) * (length - 2 * MARGIN)


def _x(flops_per_byte: float) -> str:
    return f"{_along(flops_per_byte, INTENSITIES, WIDTH):.0f}"


def _y(tflops: float) -> str:
    return f"{HEIGHT - _along(tflops, RATES, HEIGHT):.0f}"


def _frame() -> Iterator[str]:
    right, bottom = WIDTH - MARGIN, HEIGHT - MARGIN
    for value in (10.0**power for power in INTENSITIES):
        yield f'<path d="M{_x(value)} {MARGIN}V{bottom}" stroke="#ddd"/>'
        yield text(_x(value), bottom + 16, f"{value:g}", "middle")
    for value in (10.0**power for power in RATES):
        yield f'<path d="M{MARGIN} {_y(value)}H{right}" stroke="#ddd"/>'
        yield text(MARGIN - 6, _y(value), f"{value:g}", "end")
    yield text(WIDTH // 2, HEIGHT - 12, "Flops for each byte", "middle")
    yield text(12, MARGIN - 20, "TFLOP/s, under the roofline of an H200", "start")
    corners = (
        10.0 ** INTENSITIES[0],
        PEAK_TFLOPS / PEAK_TB_PER_S,
        10.0 ** INTENSITIES[-1],
    )
    path = "L".join(f"{_x(at)} {_y(roof_tflops(at))}" for at in corners)
    yield f'<path d="M{path}" stroke="#222" fill="none"/>'


def plot(series: Mapping[str, Sequence[Record]]) -> str:
    """An SVG with a dot for each result, and a colour for each series."""
    parts = list(_frame())
    for number, (name, records) in enumerate(series.items()):
        colour = COLOURS[number % len(COLOURS)]
        dots = "".join(
            f"M{_x(record['flops_per_byte'])} {_y(record['tflops'])}h0"
            for record in records
            if share_of_roof(record)
        )
        parts.append(
            f'<path d="{dots}" stroke="{colour}" stroke-width="5" '
            'stroke-linecap="round"/>'
        )
        row = HEIGHT - MARGIN - 18 * (len(series) - number)
        parts.append(text(WIDTH - MARGIN - 8, row, name, "end", colour))
    return page(WIDTH, HEIGHT, parts)
