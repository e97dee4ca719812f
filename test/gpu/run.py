#!/usr/bin/env python3
"""Runs the tests that need an NVIDIA Hopper GPU, in groups chosen by name."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ALL_DIRECTIONS = "--dir fwd,bwd-data,bwd-weight"
RESIDUAL_BLOCK = "--bias --residual --activation relu"
NO_DEVICE = 3
# How much of a failed command's output is shown.
TAIL_LINES = 30

# Remainders in every dimension, where a kernel is most likely to stray.
SANITIZER_SAMPLE = [
    "gemm --m 384 --n 520 --k 328 --type bf16",
    "gemm --m 131 --n 77 --k 259 --batch 2 --trans-a --trans-b",
    f"conv --n 3 --c 64 --k 72 --input 15x13 --filter 3x3 --pad 1 {ALL_DIRECTIONS}",
    "conv --n 2 --c 3 --k 24 --input 30x29 --filter 7x5 --stride 2 --pad 3 "
    + ALL_DIRECTIONS,
    "conv --n 3 --c 64 --k 72 --input 15x13 --filter 3x3 --pad 1 " + RESIDUAL_BLOCK,
    "gemm --m 131 --n 200 --k 136 --bias --activation gelu --aux --amax --bias-grad d",
    "gemm --m 131 --n 200 --k 272 --trans-b --type e4m3 --out-type e4m3 "
    "--scale-a vector --scale-b vector --scale-d",
    "gemm --m 70 --n 72 --k 96 --trans-b --type fp4 --block-scale-a --block-scale-b",
    "gemm --m 300 --n 136 --k 72 --trans-b --ragged 131,0,1,150 --bias",
    "grouped-gemm --m 131,0,64 --n 77,8,136 --k 259,8,72",
    "gemm --m 131 --n 77 --k 259 --schedule repack=both",
    "conv --n 2 --c 3 --k 24 --input 30x29 --filter 7x7 --stride 2 --pad 3 "
    "--schedule repack=both",
    "conv --n 3 --c 64 --k 72 --input 15x13 --filter 3x3 --pad 1 --schedule taps=3",
    "conv --n 3 --c 64 --k 64 --input 15x13 --filter 3x3 --stride 2 --dir bwd-data "
    "--schedule phases=joined",
    "gemm --m 384 --n 520 --k 328 --schedule streamk=on",
    "layer-norm --m 135 --n 345",
    "amax --m 135 --n 345",
    "khatri-rao --rows 7,5,3 --cols 41",
]

# Kernels whose grid follows the number of SMs.
OTHER_COUNTS = [
    "gemm --m 4096 --n 4096 --k 1024",
    "gemm --m 2944 --n 3200 --k 2048 --schedule streamk=on",
    "conv --n 64 --c 128 --k 128 --input 28x28 --filter 3x3 --stride 2 --pad 1 "
    + ALL_DIRECTIONS,
]

FUNCTIONS = [
    "test/e2e/linalg.mlir",
    "test/e2e/tosa.mlir",
    "test/e2e/extremes.mlir",
    "test/e2e/rows.mlir",
    "test/e2e/column-sums.mlir",
    "test/gpu/large-functions.mlir",
    "examples/tile/attention.mlir",
]
DYNAMIC = "bench/dynamic.mlir"
# The hints, then sizes for each variant; 1100000 rows pass 2 GiB.
DYNAMIC_SIZES = [
    "",
    "--only any_gemm --sizes 1,8,8,8",
    "--only any_gemm --sizes 777,1531,333,1531",
    "--only any_gemm --sizes 1100000,1024,64,1024",
    "--only any_fwd --sizes 3,13,7",
    "--only any_bwd_weight --sizes 5,5,4,5,9,7",
    "--only any_halo --sizes 3,13,7",
    "--only any_stem --sizes 3,29,14",
    "--only any_phases --sizes 3,13,7",
    "--only any_unaligned --sizes 130,77,77,201",
]
# Each has the sizes for its fast variants, and for its general ones.
DYNAMIC_FEATURES = {
    "test/e2e/dynamic-features.mlir": ["--sizes 40,64", "--sizes 299,263"],
    "test/e2e/dynamic-packed.mlir": [
        "--only plain --sizes 70,256,256,48",
        "--only scaled --sizes 70,384,40,384,70,12,40,12",
    ],
}


@dataclass(frozen=True)
class Command:
    words: list[str]
    # A field that each JSON result must have; empty for GoogleTest.
    required: str = ""


def list_groups(options: argparse.Namespace) -> dict[str, list[Command]]:
    def gemcut(
        line: str,
        *more: str,
        required: str = "checked_elements",
        target: str = options.target,
    ) -> Command:
        device = ["--device", "cuda", "--target", target, "--json"]
        return Command([options.gemcut, *line.split(), *more, *device], required)

    def sanitized(problems: str) -> Command:
        target = "sm_90" if "streamk" in problems else options.target
        inner = gemcut(f"run {problems}", target=target)
        tool = ["compute-sanitizer", "--tool", "memcheck", "--error-exitcode", "1"]
        return Command(tool + inner.words, inner.required)

    sweep = (ROOT / "bench/sweep.txt").read_text().splitlines()
    return {
        "runtime": [Command([options.unit_tests, "--gtest_brief=1"])],
        "benchmarks": [
            gemcut(
                "run --suite ck-resnet50,cutlass-conv2d,cutlass-resnet50 "
                + ALL_DIRECTIONS
            ),
            gemcut("run --suite mxnet-opperf"),
            gemcut(f"run --suite ck-resnet50 --batch 256 {ALL_DIRECTIONS}"),
            gemcut("run --suite gemm-llm --type bf16"),
        ],
        "samples": [gemcut("run --suite hipblaslt-samples")],
        "sanitizer": [sanitized(problems) for problems in SANITIZER_SAMPLE],
        "vendor": [
            gemcut(f"bench --vs vendor {problems}", required="vendor_us")
            for problems in (
                "gemm --m 1024 --n 1024 --k 1024 --type bf16",
                "conv --n 32 --c 128 --k 128 --input 28x28 --filter 3x3 --pad 1 "
                + ALL_DIRECTIONS,
            )
        ],
        "fusion": [
            gemcut(
                "bench --vs vendor,bare --time-budget 400",
                str(ROOT / "bench/fusion.txt"),
                required="vendor_us",
            ),
            gemcut(
                "bench --vs vendor --suite resnet50-v1.5-conv --batch 64 "
                + RESIDUAL_BLOCK,
                required="vendor2_us",
            ),
        ],
        "sweep": [
            gemcut(f"run {line}")
            for line in sweep
            if line.strip() and not line.startswith("#")
        ],
        "schedules": [
            gemcut(
                "run",
                *map(str, sorted(ROOT.glob("test/cuda/hopper*.txt"))),
                target="sm_90",
            )
        ],
        "targets": [
            *(
                gemcut("run", str(ROOT / f"test/cuda/{name}.txt"), target="sm_86,sm_89")
                for name in ("ada", "ampere")
            ),
            gemcut(
                "run gemm --m 2048 --n 2048 --k 8192 --trans-b --type e4m3",
                target="sm_86,sm_89",
            ),
            gemcut(
                "run",
                str(ROOT / "test/cuda/hopper-resident.txt"),
                target="sm_90:units=2",
            ),
            # Plans for fewer SMs than the GPU has, and for more than it can hold.
            *(
                gemcut(
                    f"run {line}",
                    target="sm_90:units=16,sm_90:units=114,sm_90:units=500",
                )
                for line in OTHER_COUNTS
            ),
        ],
        "numerics": [
            gemcut(f"run --data {data} --seed {seed}", str(ROOT / path))
            for path in (
                "test/cuda/hopper-tf32.txt",
                "test/cuda/hopper-terms.txt",
                "test/cuda/hopper-pieces.txt",
                "test/e2e/patches.txt",
                "test/e2e/special-values.txt",
            )
            for data, seeds in (("ordinary", 1), ("non-finite", 2), ("extreme", 6))
            for seed in range(seeds)
        ],
        "attention": [
            *(
                gemcut(f"run --data {data}", str(ROOT / "test/e2e/attention.txt"))
                for data in ("ordinary", "non-finite", "extreme")
            ),
            gemcut("run", str(ROOT / "test/e2e/attention-patterns.mlir")),
            *(
                gemcut(f"run {sizes}", str(ROOT / "test/e2e/attention-dynamic.mlir"))
                for sizes in (
                    "--only forward --sizes 2,70,2,150,2,150",
                    "--only both --sizes 2,70,2,45,2,45,2,70",
                    "--only found --sizes 3,33,3,77,3,77",
                )
            ),
        ],
        "quantized": [
            gemcut(
                "run",
                *(str(ROOT / f"test/e2e/quantized.{kind}") for kind in ("txt", "mlir")),
                *(
                    str(ROOT / f"test/e2e/{name}.mlir")
                    for name in ("zero-points", "constants", "plan-data", "experts")
                ),
            ),
            gemcut(
                "run --schedule pairs=fused",
                str(ROOT / "test/e2e/quantized-output.mlir"),
                str(ROOT / "test/e2e/experts.mlir"),
            ),
        ],
        "hard": [gemcut("run", str(ROOT / "test/e2e/hard-problems.txt"))],
        "functions": [
            gemcut("run", *(str(ROOT / path) for path in FUNCTIONS)),
            gemcut(
                "bench --schedule pairs=fused --schedules 12 --time-budget 1",
                str(ROOT / "test/e2e/pairs.mlir"),
            ),
            *(gemcut(f"run {sizes}", str(ROOT / DYNAMIC)) for sizes in DYNAMIC_SIZES),
            *(
                gemcut(f"run {sizes}", str(ROOT / path))
                for path, every in DYNAMIC_FEATURES.items()
                for sizes in every
            ),
        ],
        "fuzz": [gemcut(f"fuzz --seed {options.seed} --cases {options.cases}")],
    }


def count_results(command: Command, output: str) -> Counter[str]:
    """Counts passes and failures, and prints each failure."""
    counts: Counter[str] = Counter()
    for line in output.splitlines():
        if not line.startswith("{") or not line.endswith("}"):
            continue
        result = json.loads(line)
        passed = result["status"] == "pass" and command.required in result
        counts["passed" if passed else "failed"] += 1
        if not passed:
            reason = result.get("message", f"no {command.required}")
            print(f"  {result['problem']} --target {result['target']}\n    {reason}")
    return counts


def run_command(command: Command, log: Path | None) -> Counter[str]:
    try:
        done = subprocess.run(
            command.words,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            env={**os.environ, "GEMCUT_REQUIRE_GPU": "1"},
        )
    except OSError as error:
        print(f"  cannot run {command.words[0]}: {error.strerror}")
        return Counter(failed=1)
    if log:
        with log.open("a") as file:
            file.write(f"$ {shlex.join(command.words)}\n{done.stdout}")

    counts = count_results(command, done.stdout)
    if not command.required and done.returncode == 0:
        counts["passed"] += 1
    # An exit status of 0 alone does not show that anything was checked.
    if done.returncode != 0 or counts["failed"] or not counts["passed"]:
        counts["failed"] = max(counts["failed"], 1)
        print(f"  exit status {done.returncode}: {shlex.join(command.words)}")
        remarks = [x for x in done.stdout.splitlines() if not x.startswith("{")]
        for line in remarks[-TAIL_LINES:]:
            print(f"    {line}")
    if done.returncode == NO_DEVICE:
        sys.exit(NO_DEVICE)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gemcut", default=str(ROOT / "build/bin/gemcut"))
    parser.add_argument("--unit-tests", default=str(ROOT / "build/test/bin/GpuTests"))
    parser.add_argument("--target", default="sm_90", help="such as sm_80,sm_90")
    parser.add_argument("--cases", type=int, default=300, help="for fuzz")
    parser.add_argument("--seed", type=int, default=1, help="for fuzz")
    parser.add_argument("--log", type=Path, help="append all output to this file")
    known = list(list_groups(parser.parse_args([])))
    parser.add_argument("names", nargs="*", help=f"of {', '.join(known)}; default all")
    options = parser.parse_intermixed_args()
    for name in options.names:
        if name not in known:
            parser.error(f"unknown group {name!r}; the groups are {', '.join(known)}")

    # The unit tests compile plans with it.
    os.environ["GEMCUT_PROGRAM"] = options.gemcut
    groups = list_groups(options)
    failed = 0
    for name in options.names or known:
        start = time.monotonic()
        counts: Counter[str] = Counter()
        for command in groups[name]:
            counts += run_command(command, options.log)
            sys.stdout.flush()
        failed += counts["failed"]
        print(
            f"{name}: {counts['passed']} passed, {counts['failed']} failed "
            f"in {time.monotonic() - start:.0f} s",
            flush=True,
        )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
