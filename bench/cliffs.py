#!/usr/bin/env python3
"""Draws realistic layers, times them against the vendor, and lists the slowest."""

import argparse
import json
import math
import random
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from results import PEAK_TB_PER_S, Record

ROOT = Path(__file__).resolve().parents[1]
# Of one layer, so that it is neither all launch nor slow to time.
LEAST_FLOPS, MOST_FLOPS, MOST_ELEMENTS = 2e7, 3e11, 1e8
WIDTHS = 16, 24, 32, 40, 48, 64, 72, 80, 96, 112, 128, 160, 192, 224, 256, 320
DEEP_WIDTHS = 336, 384, 448, 512, 576, 640, 768, 960, 1024, 1280, 1536, 2048
HIDDEN_SIZES = 256, 384, 512, 768, 1024, 1152, 1280, 1536, 2048, 2560, 3584, 4096, 5120
DIRECTIONS = "fwd", "fwd", "bwd-data", "bwd-weight"


def suits(kind: str, flops: float) -> bool:
    return LEAST_FLOPS < flops < MOST_FLOPS / (4 if kind in ("f32", "f64") else 1)


def draw_gemm(rng: random.Random) -> str | None:
    hidden = rng.choice(HIDDEN_SIZES)
    n, k = rng.sample([hidden, hidden * rng.choice((1, 3, 4))], 2)
    m = rng.choice((1, 2, 8, 32, 64)) * rng.choice((1, 49, 77, 128, 197, 257, 512))
    kind = rng.choice(("f16", "bf16", "bf16", "f32", "tf32", "f64", "i8", "e4m3"))
    if not suits(kind, 2 * m * n * k):
        return None
    forms = {
        "fwd": f"--m {m} --n {n} --k {k} --trans-b",
        "bwd-data": f"--m {m} --n {k} --k {n}",
        "bwd-weight": f"--m {n} --n {k} --k {m} --trans-a",
    }
    direction = "fwd" if kind in ("i8", "e4m3") else rng.choice(DIRECTIONS)
    return f"gemm {forms[direction]} --type {kind}"


def draw_input(rng: random.Random) -> tuple[list[int], int]:
    """The sizes of an image, a volume or a sound, and a width that suits them."""
    depth = rng.randrange(5)
    width = rng.choice((WIDTHS + DEEP_WIDTHS)[3 * depth : 12 + 4 * depth])
    rank = rng.choice((1, 2, 2, 2, 2, 2, 2, 2, 2, 3))
    if rank == 1:
        return [rng.choice((12000, 16384, 24000)) >> 2 * min(depth, 3)], width
    side = -(-rng.choice((224, 224, 256, 300, 384, 512, 640)) >> depth + 1)
    return ([rng.choice((4, 8, 16))] if rank == 3 else []) + [side, side], width


def draw_conv(rng: random.Random) -> str | None:
    sizes, c = draw_input(rng)
    k, groups, taps = c, 1, 3
    match rng.choice(
        ("depthwise", "depthwise", "pointwise", "dense", "dense", "grouped")
    ):
        case "depthwise":
            c = k = groups = c * rng.choice((1, 1, 4, 6))
            taps = rng.choice((3, 3, 5, 7) if len(sizes) == 2 else (3,))
            taps = rng.choice((3, 4, 15, 31)) if len(sizes) == 1 else taps
        case "pointwise":
            c, k = rng.sample([c, c * rng.choice((1, 2, 4, 6))], 2)
            taps = 1
        case "dense":
            k = c * rng.choice((1, 1, 2))
        case "grouped":
            groups = c // math.gcd(c, rng.choice((8, 16, 24, 32, 48, 64)))
    n, stride = rng.choice((1, 2, 8, 16, 32, 64, 128)), rng.choice((1, 1, 1, 2))
    elements = n * math.prod(sizes) * max(c, k)
    flops = 2 * elements * min(c, k) / groups * (taps / stride) ** len(sizes)
    kind = rng.choice(("f16", "f16", "bf16", "bf16", "f32", "tf32"))
    kind = "f32" if kind == "tf32" and groups == c else kind
    if elements > MOST_ELEMENTS or not suits(kind, flops):
        return None
    # PyTorch's own default is NCHW in 32 bits.
    layout = "nchw" if rng.random() < (0.6 if "32" in kind else 0.2) else "nhwc"
    return (
        f"conv --n {n} --c {c} --k {k} --input {'x'.join(map(str, sizes))} "
        f"--filter {'x'.join([str(taps)] * len(sizes))} --stride {stride} "
        f"--pad {taps // 2} --groups {groups} --dir {rng.choice(DIRECTIONS)} "
        f"--type {kind} --layout {layout}"
    )


def draw_layers(seed: int, count: int) -> list[str]:
    rng = random.Random(seed)
    layers: dict[str, None] = {}
    while len(layers) < count:
        draw = draw_gemm if len(layers) % 4 == 3 else draw_conv
        if layer := draw(rng):
            layers[layer] = None
    return list(layers)


def flag(record: Record, name: str, otherwise: str = "") -> str:
    words = [*record["problem"].split(), name, otherwise]
    return str(words[words.index(name) + 1])


def is_depthwise(record: Record) -> bool:
    return flag(record, "--groups", "none") == flag(record, "--c")


def kind_of(record: Record) -> str:
    kind = flag(record, "--type", "f16").replace("bf16", "f16")
    if record["problem"].startswith("gemm"):
        return f"GEMM, {kind}"
    layout = "NCHW" if "nc" in flag(record, "--layout") else "NHWC"
    if is_depthwise(record):
        return f"Depthwise, {layout}, {flag(record, '--dir', 'fwd')}"
    return f"Convolution, {layout}, {kind}"


def ratio_of(record: Record) -> float:
    return float(record["vendor_us"] / record["time_us"])


def terabytes_per_second(record: Record) -> float:
    return float(record["tflops"] / record["flops_per_byte"])


def print_groups(
    heading: str,
    records: list[Record],
    group_of: Callable[[Record], str],
    figure_of: Callable[[Record], float],
    worst: Callable[[list[float]], float],
) -> None:
    groups: dict[str, list[float]] = defaultdict(list)
    for record in sorted(records, key=group_of):
        groups[group_of(record)].append(figure_of(record))
    if records:
        groups["All"] = list(map(figure_of, records))
    print(f"| Kind | Rows | {heading} | Worst |\n|---|---|---|---|")
    for name, figures in groups.items():
        mean = statistics.geometric_mean(figures)
        print(f"| {name} | {len(figures)} | {mean:.2f} | {worst(figures):.2f} |")
    print()


def report(records: list[Record], slowest: int, bandwidth: float) -> None:
    timed = [r for r in records if "vendor_us" in r and "time_us" in r]
    print_groups("Vendor / ours", timed, kind_of, ratio_of, min)
    streaming = [
        r
        for r in timed
        if is_depthwise(r) and terabytes_per_second(r) * r["time_us"] >= 32
    ]
    print_groups(
        "Time over the memory floor",
        streaming,
        lambda r: f"{kind_of(r)}, {flag(r, '--filter')}",
        lambda r: bandwidth / terabytes_per_second(r),
        max,
    )
    print("| Vendor / ours | Ours, us | Layer |\n|---|---|---|")
    for r in sorted(timed, key=ratio_of)[:slowest]:
        print(f"| {ratio_of(r):.2f} | {r['time_us']:.1f} | `{r['problem']}` |")
    below = sum(ratio_of(r) < 0.9 for r in timed)
    print(f"\n{below} below 0.9; {len(records) - len(timed)} not timed on both sides")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags go to gemcut bench."
    )
    parser.add_argument("--gemcut", default=str(ROOT / "build/bin/gemcut"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--layers", type=int, default=150, help="how many to draw")
    parser.add_argument("--slowest", type=int, default=20, help="how many to list")
    parser.add_argument(
        "--bandwidth", type=float, default=PEAK_TB_PER_S, help="of memory, in TB/s"
    )
    parser.add_argument("--log", type=Path, help="write every JSON result here")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--print", action="store_true", help="only list the layers")
    source.add_argument("--suite", help="time this built-in suite instead")
    source.add_argument("--results", type=Path, help="report on a log instead")
    options, flags = parser.parse_known_args()

    layers = "\n".join(draw_layers(options.seed, options.layers))
    if options.print:
        print(layers)
        return 0
    status = 0
    if options.results:
        results = options.results.read_text()
    else:
        problems = ["--suite", options.suite] if options.suite else ["-"]
        command = [options.gemcut, "bench", *problems, "--vs", "vendor", "--json"]
        command += ["--no-built-in-tables", *flags]
        done = subprocess.run(command, input=layers, stdout=subprocess.PIPE, text=True)
        results, status = done.stdout, done.returncode
    if options.log:
        options.log.write_text(results)
    records = [json.loads(line) for line in results.splitlines()]
    report(records, options.slowest, options.bandwidth)
    return status


if __name__ == "__main__":
    sys.exit(main())
