#!/usr/bin/env python3
"""Times the suites of docs/performance.md against cuBLASLt and cuDNN, or tunes them."""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

from roofline import Record, plot, share_of_roof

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
# The colours of the plot, and the suites of each.
SERIES = {
    "Image models, batch 1": ("models-1",),
    "Image models, batch 16": ("models-16",),
    "Image models, batch 64": ("models-64",),
    "ResNet-50, batch 256": ("resnet-fwd", "resnet-bwd-data", "resnet-bwd-weight"),
    "BERT, mxnet-opperf, grouped": ("bert", "mxnet", "grouped"),
    "Language models": ("llm",),
}


def summarize(name: str, records: list[Record]) -> str:
    timed = [r for r in records if "vendor_us" in r and "time_us" in r]
    if not timed:
        return f"| {name} | 0 | | | | | |"
    ratios = [r["vendor_us"] / r["time_us"] for r in timed]
    worst = timed[ratios.index(min(ratios))]
    cells = [
        name,
        len(timed),
        f"{statistics.geometric_mean(ratios):.2f}",
        f"{statistics.geometric_mean(filter(None, map(share_of_roof, timed))):.0%}",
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
    parser.add_argument("--plot", type=Path, help="write the roofline here, as SVG")
    options, flags = parser.parse_known_args()
    names = options.suites.split(",")
    for name in names:
        if name not in SUITES:
            parser.error(f"unknown suite {name!r}; the suites are {', '.join(SUITES)}")

    verb = ["tune"] if options.tune else ["bench", "--vs", "vendor"]
    device = ["--device", "cuda", "--target", "sm_90", "--json"]
    if not options.tune:
        print("| Suite | Rows | Vendor / ours | Roofline | Below 0.8 | Worst | Row |")
        print("|---|---|---|---|---|---|---|")
    status = 0
    results: dict[str, list[Record]] = {name: [] for name in SUITES}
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
            results[name] = [json.loads(line) for line in done.stdout.splitlines()]
            print(summarize(name, results[name]), flush=True)
    if options.plot:
        series = {
            label: [record for name in suites for record in results[name]]
            for label, suites in SERIES.items()
        }
        options.plot.write_text(plot(series))
    return status


if __name__ == "__main__":
    sys.exit(main())
