#!/usr/bin/env python3
"""Times the suites of docs/performance.md against cuBLASLt and cuDNN, or tunes them."""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
MODELS = "resnet50-v1.5,inception,mobilenet-v1,ssd-mobilenet-v1,ssd-resnet34"
RESNET = "--suite ck-resnet50 --batch 256 --dir"
SUITES = {
    "resnet-fwd": f"{RESNET} fwd",
    "resnet-bwd-data": f"{RESNET} bwd-data",
    "resnet-bwd-weight": f"{RESNET} bwd-weight",
    "llm": "--suite gemm-llm --type bf16",
    "bert": "--suite bert-large",
    "mxnet": "--suite mxnet-opperf",
    "grouped": "--suite cutlass-grouped",
    "models-1": f"--suite {MODELS} --batch 1",
    "models-16": f"--suite {MODELS} --batch 16",
    "models-64": f"--suite {MODELS} --batch 64",
}

Record = dict[str, Any]


def summarize(name: str, records: list[Record]) -> str:
    timed = [r for r in records if "vendor_us" in r and "time_us" in r]
    if not timed:
        return f"| {name} | 0 | | | | |"
    ratios = [r["vendor_us"] / r["time_us"] for r in timed]
    worst = timed[ratios.index(min(ratios))]
    cells = [
        name,
        len(timed),
        f"{statistics.geometric_mean(ratios):.2f}",
        sum(ratio < 0.8 for ratio in ratios),
        f"{min(ratios):.2f}",
        f"`{worst['problem']}`",
    ]
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags go to gemcut."
    )
    parser.add_argument("--gemcut", default=str(ROOT / "build/bin/gemcut"))
    parser.add_argument("--suites", default=",".join(SUITES), help="%(default)s")
    parser.add_argument("--tune", action="store_true", help="tune instead of timing")
    parser.add_argument("--log", type=Path, help="append every JSON result here")
    options, flags = parser.parse_known_args()
    names = options.suites.split(",")
    for name in names:
        if name not in SUITES:
            parser.error(f"unknown suite {name!r}; the suites are {', '.join(SUITES)}")

    verb = ["tune"] if options.tune else ["bench", "--vs", "vendor"]
    device = ["--device", "cuda", "--target", "sm_90", "--json"]
    if not options.tune:
        print("| Suite | Rows | Vendor / ours | Below 0.8 | Worst | Its problem |")
        print("|---|---|---|---|---|---|")
    status = 0
    for name in names:
        command = [options.gemcut, *verb, *SUITES[name].split(), *device, *flags]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        if done.returncode > 1:
            return done.returncode
        status |= int(done.returncode != 0)
        if options.log:
            with options.log.open("a") as log:
                log.write(done.stdout)
        if not options.tune:
            records = [json.loads(line) for line in done.stdout.splitlines()]
            print(summarize(name, records), flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
