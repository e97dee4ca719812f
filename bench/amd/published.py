#!/usr/bin/env python3
"""Holds Gemcut's predicted times against the best published ones, class by class.

It prints a line of JSON for each class, and fails if one misses its targets.
It needs no GPU. docs/prediction.md says what the figures can and cannot show. Other
flags, such as -j, go to `gemcut inspect`.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

ROOT = Path(__file__).parents[2]
GEMCUT = os.environ.get("GEMCUT", str(ROOT / "build/bin/gemcut"))
# These time one set of buffers again and again, so its operands stay in the caches.
WARM_SOURCES = "miopen", "vllm-tunableop"
# So was this table: several of its times need more than the memory's bandwidth.
WARM_TABLES = [("hipblaslt-logic", "gfx1101")]
# A long row is slow where the published time over ours is under SLOW.
LONG_US, SLOW, MOST_SLOW = 20, 0.8, 0.05

Record = dict[str, Any]


@dataclass
class Row:
    source: str
    target: str
    problem: str
    measured_us: float

    def flag(self, name: str, default: str = "") -> str:
        words = self.problem.split()
        return words[words.index(name) + 1] if name in words else default

    def kind(self) -> tuple[str, str]:
        chip = self.target.split(":")[0]
        if self.problem.startswith("conv"):
            layout = self.flag("--layout", "nhwc").upper()
            return chip, f"{layout} {self.flag('--dir', 'fwd')}"
        if self.problem.startswith("attention"):
            return (
                chip,
                "Attention, causal" if "--causal" in self.problem else "Attention",
            )
        if self.flag("--scale-b") == "128x128":
            return chip, "Block-scaled fp8"
        m, n, k = (int(self.flag(size)) for size in ("--m", "--n", "--k"))
        if min(m, n) <= 16:
            return chip, "GEMM, skinny"
        return chip, "GEMM, large" if min(m, n, k) >= 2048 else "GEMM, medium"

    def kinds(self) -> list[tuple[str, str]]:
        """MXFP4 also counts by itself."""
        chip, name = self.kind()
        is_mx = self.flag("--type") == "fp4"
        return [(chip, name), *[(chip, "MXFP4")] * is_mx]

    def ratio(self, result: Record, all_cold: bool) -> float:
        is_warm = (
            self.source.startswith(WARM_SOURCES)
            or (self.source, self.target) in WARM_TABLES
        )
        key = "estimated_warm_us" if is_warm and not all_cold else "estimated_us"
        return self.measured_us / float(sum(each[key] for each in result["launches"]))


def read_rows(only: str, one_in: int) -> list[Row]:
    rows = []
    for path in sorted((ROOT / "data/published").glob("*.csv")):
        with path.open(newline="") as file:
            lines = list(csv.reader(file))[1:]
        for source, target, problem, us in lines:
            rows.append(Row(source, target, problem, float(us)))
    return [
        row
        for row in rows
        if any(only in " ".join(kind) for kind in row.kinds())
        and zlib.crc32(row.problem.encode()) % one_in == 0
    ]


def predict(rows: list[Row], flags: list[str]) -> Iterator[tuple[Row, Record]]:
    for target in sorted({row.target for row in rows}):
        some = [row for row in rows if row.target == target]
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as problems:
            print(*(row.problem for row in some), sep="\n", file=problems, flush=True)
            command = [GEMCUT, "inspect", problems.name, "--json", "--check", "none"]
            command += ["--target", target, *flags]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as tool:
                yield from zip(some, map(json.loads, tool.stdout or ()), strict=True)
        if tool.returncode != 0:
            sys.exit(f"published: gemcut ended with status {tool.returncode}")


def summarize(predicted: list[tuple[Row, Record]], all_cold: bool) -> list[Record]:
    classes = defaultdict(list)
    for row, result in predicted:
        for kind in row.kinds():
            classes[kind].append((row.measured_us, row.ratio(result, all_cold)))
    summaries = []
    for (chip, name), pairs in sorted(classes.items()):
        mean = geometric_mean(ratio for _, ratio in pairs)
        long = [ratio < SLOW for us, ratio in pairs if us >= LONG_US]
        slow = sum(long) / max(len(long), 1)
        summaries.append(
            {
                "version": 1,
                "chip": chip,
                "class": name,
                "rows": len(pairs),
                "mean": round(mean, 4),
                "long_rows": len(long),
                "slow_share": round(slow, 4),
                "meets_targets": mean >= 1 and slow < MOST_SLOW,
            }
        )
    return summaries


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", default="", help="such as 'gfx942 NCHW'")
    parser.add_argument("--one-in", type=int, default=1, help="take a fixed sample")
    parser.add_argument("--cold", action="store_true", help="never assume warm caches")
    parser.add_argument("--results", type=Path, help="gets a line of JSON for each row")
    arguments, flags = parser.parse_known_args()
    rows = read_rows(arguments.only, max(arguments.one_in, 1))
    if not rows:
        parser.error("no row is left")
    predicted = []
    with (arguments.results or Path(os.devnull)).open("w") as results:
        for row, result in predict(rows, flags):
            predicted.append((row, result))
            print(json.dumps({"published": vars(row)} | result), file=results)
    classes = summarize(predicted, arguments.cold)
    print(*map(json.dumps, classes), sep="\n")
    return int(not all(each["meets_targets"] for each in classes))


if __name__ == "__main__":
    sys.exit(main())
