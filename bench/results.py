"""The saved results from which the manual's tables and charts are made."""

import json
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "data/results"

# An H200's, for 16-bit types, as mlir-dialects/Targets has it.
PEAK_TFLOPS = 919
# Of a copy, as data/timings/sm_90.txt has it.
PEAK_TB_PER_S = 4.2

Record = dict[str, Any]


def load(name: str) -> list[Record]:
    lines = (FOLDER / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def speedup(record: Record, baseline: str = "vendor") -> float:
    return float(record[f"{baseline}_us"] / record["time_us"])


def compared(records: list[Record], baseline: str = "vendor") -> list[Record]:
    """Those for which the baseline has a kernel."""
    return [record for record in records if f"{baseline}_us" in record]
