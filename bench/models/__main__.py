"""Checks and times whole models under torch.compile.

    python3 -m bench.models check           match eager PyTorch, on the GPU
    python3 -m bench.models check --tiny    the same at a tiny size, in the simulator
    python3 -m bench.models compile         compile for --target, with no GPU
    python3 -m bench.models time            eager, Gemcut and default torch.compile
    python3 -m bench.models deploy          exported plans, against torch.compile

The exit status is 0 if all passed, 1 if any failed, and 3 without a needed GPU.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed

import torch

from bench.models.cases import NETWORKS, TRAINING, Case
from bench.models.commands import TYPES, Row, run


def show(row: Row, flags: argparse.Namespace) -> None:
    if flags.json:
        print(json.dumps({"version": 1, **row}), flush=True)
        return
    words = (
        f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in row.items()
    )
    print(*words, sep="  ", flush=True)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench.models",
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("command", choices=["check", "compile", "time", "deploy"])
    known = list(NETWORKS)
    parser.add_argument("models", nargs="*", help=f"of {', '.join(known)} (all)")
    parser.add_argument("--batch", type=int, action="append", help="instead of its own")
    parser.add_argument("--type", choices=TYPES, default="f16")
    parser.add_argument("--tiny", action="store_true", help="for check")
    parser.add_argument("--target", default="sm_90", help="for compile (sm_90)")
    parser.add_argument("--no-inductor", action="store_true", help="for time")
    parser.add_argument("--rest", choices=["inductor", "eager"], help="as the option")
    parser.add_argument(
        "--published", action="store_true", help="only the libraries' models"
    )
    parser.add_argument("--profile", action="store_true", help="list kernels, for time")
    parser.add_argument("--jobs", type=int, default=1, help="cases to compile at once")
    parser.add_argument("--reports", action="store_true", help="say what Gemcut took")
    parser.add_argument("--json", action="store_true", help="print an object a line")
    flags = parser.parse_intermixed_args(arguments)
    if flags.command == "time":
        known.remove("resnet50-training-f64")
    if flags.command == "deploy":
        known = [x for x in known if NETWORKS[x].family != TRAINING]
    if unknown := set(flags.models) - set(known):
        parser.error(f"{flags.command} has no model {min(unknown)}")
    if flags.tiny and flags.command != "check":
        parser.error("--tiny is only for check")
    if min(*flags.batch or [1], flags.jobs) < 1:
        parser.error("--batch and --jobs must be at least 1")
    flags.models = flags.models or [
        name for name in known if NETWORKS[name].is_published or not flags.published
    ]
    return flags


def cases_of(flags: argparse.Namespace) -> Iterator[Case]:
    for name in flags.models:
        batches = NETWORKS[name].batches
        if flags.tiny:
            batches = (4 if NETWORKS[name].family == TRAINING else 2,)
        for batch in flags.batch or batches[-1 if flags.published else 0 :]:
            yield Case(name, batch, flags.tiny)


def summarize(rows: Sequence[Row]) -> Row:
    summary: Row = {
        "cases": len(rows),
        "failed": sum(not row["passed"] for row in rows),
    }
    for key in ("gemcut_speedup", "inductor_speedup", "ratio", "call_ratio"):
        if all(key in row for row in rows):
            summary[f"mean_{key}"] = statistics.geometric_mean(row[key] for row in rows)
            summary["gpu"] = torch.cuda.get_device_name()
    if "mean_ratio" in summary:
        families: dict[str, list[float]] = {}
        for row in rows:
            families.setdefault(NETWORKS[row["model"]].family, []).append(row["ratio"])
        for family, ratios in families.items():
            summary[f"{family}_ratio"] = statistics.geometric_mean(ratios)
    return summary


def rows_of(flags: argparse.Namespace) -> Iterator[Row]:
    if flags.jobs == 1:
        yield from (run(case, flags) for case in cases_of(flags))
        return
    with ProcessPoolExecutor(flags.jobs, multiprocessing.get_context("spawn")) as pool:
        jobs = [pool.submit(run, case, flags) for case in cases_of(flags)]
        yield from (job.result() for job in as_completed(jobs))


def run_all(flags: argparse.Namespace) -> int:
    if not (flags.tiny or flags.command == "compile" or torch.cuda.device_count()):
        print("models: PyTorch finds no GPU; try check --tiny", file=sys.stderr)
        return 3
    rows = []
    for row in rows_of(flags):
        rows.append(row)
        show(row, flags)
    summary = summarize(rows)
    show(summary, flags)
    return int(summary["failed"] > 0)


def main(arguments: Sequence[str] | None = None) -> int:
    flags = parse(arguments)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as flags.scratch:
        if flags.command in ("time", "deploy"):
            # First calls must compile everything. CUDA reads its variable as it starts.
            for name in "CUDA_CACHE_PATH", "GEMCUT_CACHE", "TORCHINDUCTOR_CACHE_DIR":
                os.environ[name] = os.path.join(flags.scratch, name)
        return run_all(flags)


if __name__ == "__main__":
    sys.exit(main())
