"""Times what docs/performance.md reports on an NVIDIA GPU, and saves the results.

`python3 -m bench.tables` then writes that page's tables and charts from them.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

from bench.results import FOLDER, ROOT, Record

IMAGE_MODELS = (
    "--suite resnet50-v1.5,inception,mobilenet-v1,ssd-mobilenet-v1,ssd-resnet34"
)
RESNET = "--suite ck-resnet50 --batch 256 --dir"
QUANTIZED = "--suite gemm-quantized"
# The built-in tuning table has these.
TUNED = {
    "resnet-fwd": f"{RESNET} fwd",
    "resnet-bwd-data": f"{RESNET} bwd-data",
    "resnet-bwd-weight": f"{RESNET} bwd-weight",
    "llm": "--suite gemm-llm --type bf16",
    "bert": "--suite bert-large",
    "mxnet": "--suite mxnet-opperf",
    "grouped": "--suite cutlass-grouped",
    "images-1": f"{IMAGE_MODELS} --batch 1",
    "images-16": f"{IMAGE_MODELS} --batch 16",
    "images-64": f"{IMAGE_MODELS} --batch 64",
}
# The arguments of `gemcut bench`, and the milliseconds of device time for each row.
GROUPS = {name: (f"{flags} --vs vendor", 6) for name, flags in TUNED.items()} | {
    "resnet-1": ("--suite resnet50-v1.5 --vs vendor", 6),
    "resnet-1-alone": ("--suite resnet50-v1.5 --vs vendor --alone", 6),
    "layers": ("--suite layers --vs vendor --no-built-in-tables", 3),
    "gemms": ("bench/gemms.txt --vs vendor", 60),
    "other": ("bench/other.txt --vs vendor", 60),
    "fusion": ("bench/fusion.txt --vs vendor,bare", 150),
    "fused-resnet": (
        "--suite resnet50-v1.5-conv --batch 64 --bias --residual --activation relu"
        " --vs vendor",
        6,
    ),
    "functions": ("--vs vendor", 60),
    "attention": ("--suite attention --type bf16 --dir fwd,bwd --vs vendor", 30),
    "int4": (f"{QUANTIZED} --type bf16 --type-b i4 --scale-b 1x128 --constant-b", 30),
    "int4-baseline": (f"{QUANTIZED} --type bf16 --vs vendor", 30),
    "fp8-blocks": (
        f"{QUANTIZED} --type e4m3 --out-type bf16 --scale-a 1x128 --scale-b 128x128"
        " --vs vendor",
        30,
    ),
    "zero-points": ("bench/zero-points.txt", 30),
}
# They vary with every change to the compiler, and no table shows them.
DROPPED = "schedules", "tuned_schedule", "compile_ms", "seed", "checked_elements"


def command_of(name: str, gemcut: str, tunes: bool) -> list[str]:
    if tunes:
        return [gemcut, "tune", *TUNED[name].split()]
    flags, budget = GROUPS[name]
    start = [gemcut, "bench"]
    if name == "functions":
        start = [sys.executable, "bench/fusions.py", "--gemcut", gemcut]
    return [*start, *flags.split(), "--time-budget", str(budget)]


def trimmed(record: Record, gpu: str) -> Record:
    """Of a baseline's description only the library and its version stay."""
    kept = {key: value for key, value in record.items() if key not in DROPPED}
    libraries = {x: kept[x].split(",")[0] for x in ("vendor", "vendor2") if x in kept}
    # A function's file may lie in a temporary folder.
    files = {x: re.sub(r"^/\S*/", "", kept[x]) for x in ("model", "problem")}
    return kept | libraries | files | {"gpu": gpu}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags go to gemcut.", allow_abbrev=False
    )
    parser.add_argument("--gemcut", type=Path, default=ROOT / "build/bin/gemcut")
    parser.add_argument("--groups", help=f"some of {','.join(GROUPS)}")
    parser.add_argument("--results", type=Path, default=FOLDER, help="a folder")
    parser.add_argument("--tune", action="store_true", help="tune instead of timing")
    options, flags = parser.parse_known_args()
    known = list(TUNED if options.tune else GROUPS)
    names = options.groups.split(",") if options.groups else known
    if unknown := set(names) - set(known):
        parser.error(f"unknown group {min(unknown)!r}; there are {', '.join(known)}")

    try:
        query = "nvidia-smi", "--query-gpu=name", "--format=csv,noheader"
        gpu = subprocess.check_output(query, text=True).splitlines()[0]
    except (OSError, subprocess.CalledProcessError):
        parser.exit(3, "measure: nvidia-smi finds no GPU\n")
    status = 0
    for name in names:
        command = command_of(name, str(options.gemcut.absolute()), options.tune)
        command += ["--device", "cuda", "--json", *flags]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, cwd=ROOT)
        status = max(status, abs(done.returncode))
        if done.returncode == 0 and not options.tune:
            records = (trimmed(json.loads(x), gpu) for x in done.stdout.splitlines())
            options.results.mkdir(parents=True, exist_ok=True)
            lines = (json.dumps(x, separators=(",", ":")) + "\n" for x in records)
            (options.results / f"{name}.jsonl").write_text("".join(lines))
        print(f"{name}: exit status {done.returncode}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
