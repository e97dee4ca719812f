#!/usr/bin/env python3
"""Times an autotuned Triton GEMM on the problems of `gemcut bench --json`.

    gemcut bench --suite gemm-llm --json > ours.jsonl
    bench/triton_gemm.py ours.jsonl > both.jsonl

Each record gains `triton_us`, `triton_spread` and `triton`, which names the
chosen configuration or says why there is no time. Needs PyTorch, Triton 3.6 and
a GPU.
"""

import argparse
import json
import math
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import triton
import triton.language as tl

Record = dict[str, Any]
Operands = tuple[torch.Tensor, torch.Tensor, torch.Tensor]

TYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "tf32": torch.float32,
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
    "i8": torch.int8,
}
DEFAULT_OUT_TYPES = {"tf32": "f32", "e4m3": "f16", "e5m2": "f16", "i8": "i32"}
OUT_TYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "i32": torch.int32,
}
# Rows, columns and bytes along k of a tile; warps; stages.
TILES = [
    (128, 256, 128, 8, 3),
    (128, 256, 128, 8, 4),
    (256, 128, 128, 8, 4),
    (128, 128, 128, 4, 3),
    (128, 128, 256, 8, 3),
    (128, 64, 128, 4, 4),
    (64, 128, 128, 4, 4),
    (64, 64, 256, 4, 4),
    (64, 32, 256, 4, 5),
    (16, 64, 512, 4, 4),
    (16, 32, 512, 2, 5),
]
MOST_RUNS_IN_GRAPH = 256
SAMPLE_US = 5000
SAMPLES = 11


class UnsupportedError(Exception):
    """Why a problem has no Triton time."""


@dataclass
class Gemm:
    m: int = 0
    n: int = 0
    k: int = 0
    batch: int = 1
    trans_a: bool = False
    trans_b: bool = False
    type: str = "f16"
    out_type: str = ""


def parse_gemm(problem: str) -> Gemm:
    operation, *flags = problem.split(" --")
    if operation != "gemm":
        raise UnsupportedError("it is no GEMM")
    gemm = Gemm()
    for flag in flags:
        name, _, value = flag.partition(" ")
        if name in ("m", "n", "k", "batch"):
            setattr(gemm, name, int(value))
        elif name in ("trans-a", "trans-b", "type", "out-type"):
            setattr(gemm, name.replace("-", "_"), value or True)
        elif name not in ("split-k", "max-workspace", "schedule"):
            raise UnsupportedError(f"the peer does not take --{name}")
    gemm.out_type = gemm.out_type or DEFAULT_OUT_TYPES.get(gemm.type, gemm.type)
    if gemm.type not in TYPES or gemm.out_type not in OUT_TYPES:
        raise UnsupportedError(f"the peer does not take {gemm.type} to {gemm.out_type}")
    sizes = (gemm.m * gemm.k, gemm.k * gemm.n, gemm.m * gemm.n)
    if min(sizes) == 0 or max(sizes) >= 2**31 or not 0 < gemm.batch < 2**16:
        raise UnsupportedError("it is empty, or too large for 32-bit offsets")
    return gemm


def time_briefly(call: Callable[[], None], quantiles: list[float]) -> Any:
    return triton.testing.do_bench(call, warmup=2, rep=10, quantiles=quantiles)


@triton.autotune(  # type: ignore[untyped-decorator]
    configs=[
        triton.Config({"ROWS": m, "COLUMNS": n, "BYTES": k}, warps, stages)
        for m, n, k, warps, stages in TILES
    ],
    key=["m", "n", "k", "batch", "a_row", "b_column"],
    do_bench=time_briefly,
)
@triton.jit  # type: ignore[untyped-decorator]
def gemm_kernel(
    a: tl.tensor,
    b: tl.tensor,
    d: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    batch: tl.tensor,
    a_row: tl.tensor,
    a_depth: tl.tensor,
    b_depth: tl.tensor,
    b_column: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    BYTES: tl.constexpr,
) -> None:
    DEPTH: tl.constexpr = 8 * BYTES // a.dtype.element_ty.primitive_bitwidth
    IS_INTEGER: tl.constexpr = a.dtype.element_ty.is_int()
    # Gemcut, too, adds fp8 products to f32 sums after at most 128 terms.
    IMPRECISE: tl.constexpr = 128 if a.dtype.element_ty.is_fp8() else 0

    # Tiles go down bands of eight rows, whose operands the L2 cache holds.
    band_tiles = 8 * tl.cdiv(n, COLUMNS)
    first_row = tl.program_id(0) // band_tiles * 8
    height = tl.minimum(tl.cdiv(m, ROWS) - first_row, 8)
    place = tl.program_id(0) % band_tiles
    rows = ((first_row + place % height) * ROWS + tl.arange(0, ROWS))[:, None]
    columns = (place // height * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    depths = tl.arange(0, DEPTH)

    matrix = tl.program_id(1).to(tl.int64)
    a += matrix * m * k + (rows * a_row + depths[None, :] * a_depth)
    b += matrix * k * n + (depths[:, None] * b_depth + columns * b_column)
    sums = tl.zeros((ROWS, COLUMNS), tl.int32 if IS_INTEGER else tl.float32)
    for start in range(0, k, DEPTH):
        inside = depths < k - start
        left = tl.load(a, (rows < m) & inside[None, :], 0.0)
        right = tl.load(b, inside[:, None] & (columns < n), 0.0)
        sums = tl.dot(
            left, right, sums, max_num_imprecise_acc=IMPRECISE, out_dtype=sums.dtype
        )
        a += DEPTH * a_depth
        b += DEPTH * b_depth
    d += matrix * m * n + (rows * n + columns)
    tl.store(d, sums.to(d.dtype.element_ty), (rows < m) & (columns < n))


def create_operands(gemm: Gemm, device: str) -> Operands:
    def factor(rows: int, columns: int, transposed: bool) -> torch.Tensor:
        shape = (columns, rows) if transposed else (rows, columns)
        # Gemcut's timing data: random signs, and magnitudes within one binade.
        values = torch.rand(gemm.batch, *shape, device=device) - 0.5
        values = (values + values.sign() / 2) * (127 if gemm.type == "i8" else 1)
        values = values.to(TYPES[gemm.type])
        return values.mT if transposed else values

    shape = (gemm.batch, gemm.m, gemm.n)
    return (
        factor(gemm.m, gemm.k, gemm.trans_a),
        factor(gemm.k, gemm.n, gemm.trans_b),
        torch.zeros(shape, dtype=OUT_TYPES[gemm.out_type], device=device),
    )


def launch(gemm: Gemm, operands: Operands) -> None:
    def grid(tile: dict[str, int]) -> tuple[int, int]:
        rows = triton.cdiv(gemm.m, tile["ROWS"])
        return rows * triton.cdiv(gemm.n, tile["COLUMNS"]), gemm.batch

    a_strides = (1, gemm.m) if gemm.trans_a else (gemm.k, 1)
    b_strides = (1, gemm.k) if gemm.trans_b else (gemm.n, 1)
    sizes = (gemm.m, gemm.n, gemm.k, gemm.batch)
    gemm_kernel[grid](*operands, *sizes, *a_strides, *b_strides)


def check(gemm: Gemm, operands: Operands) -> None:
    a, b, d = operands
    d.zero_()
    launch(gemm, operands)
    exact = a.float() @ b.float()
    error = float((d.float() - exact).abs().max() / exact.abs().max())
    # bf16 results are rounded by up to 2^-8.
    if not error <= 2**-7:
        raise UnsupportedError(f"its result is off by {error:.2g} of the largest")


def time_steps(steps: list[Callable[[], object]]) -> list[float]:
    events = [torch.cuda.Event(enable_timing=True) for _ in range(len(steps) + 1)]
    events[0].record()
    for step, event in zip(steps, events[1:], strict=True):
        step()
        event.record()
    torch.cuda.synchronize()
    return [1000 * events[i].elapsed_time(events[i + 1]) for i in range(len(steps))]


def measure(gemm: Gemm) -> Record:
    """Times as Gemcut does: graph replay, on operands that are not in the cache."""
    first = create_operands(gemm, "cuda")
    launch(gemm, first)
    check(gemm, first)

    eviction_bytes = 3 * torch.cuda.get_device_properties(0).L2_cache_size
    set_bytes = sum(operand.nbytes for operand in first)
    count = min(math.ceil(eviction_bytes / set_bytes), MOST_RUNS_IN_GRAPH)
    sets = [first] + [create_operands(gemm, "cuda") for _ in range(count - 1)]
    outgrows_cache = count * set_bytes >= eviction_bytes
    sweep = torch.empty(eviction_bytes, dtype=torch.uint8, device="cuda")

    rough_us = min(time_steps([lambda: launch(gemm, first)] * 3))
    cycles = min(int(SAMPLE_US / rough_us), MOST_RUNS_IN_GRAPH) // count
    runs = sets * max(cycles, 1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for operands in runs:
            launch(gemm, operands)
    evict = (lambda: None) if outgrows_cache else sweep.zero_
    # The first replay uploads the graph.
    replays = time_steps([evict, graph.replay] * (SAMPLES + 1))[3::2]
    low, median, high = statistics.quantiles(replays, method="inclusive")
    return {
        "triton_us": round(median / len(runs), 3),
        "triton_spread": round((high - low) / median, 3),
        "triton": f"Triton {triton.__version__}, {gemm_kernel.best_config}",
    }


def read_records(path: str) -> list[Record]:
    with sys.stdin if path == "-" else open(path, encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines if line.strip()]
    for record in records:
        if not isinstance(record, dict) or "problem" not in record:
            raise ValueError("it is not the output of `gemcut bench --json`")
        if record.get("version") != 1:
            raise ValueError(f"a record has version {record.get('version')}, not 1")
    return records


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", help="a file, or - for standard input")
    path = parser.parse_args().results
    try:
        records = read_records(path)
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {path}: {error}")
    if not torch.cuda.is_available():
        print("PyTorch finds no GPU", file=sys.stderr)
        return 3

    ratios = []
    for record in records:
        try:
            record |= measure(parse_gemm(record["problem"]))
        except (UnsupportedError, triton.TritonError, torch.OutOfMemoryError) as reason:
            record["triton"] = str(reason)
        print(json.dumps(record), flush=True)
        if "triton_us" in record and record.get("time_us"):
            ratios.append(record["triton_us"] / record["time_us"])
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(
            f"Triton over ours: {mean:.2f}x (geometric mean of {len(ratios)}), "
            f"{min(ratios):.2f}x at worst",
            file=sys.stderr,
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
