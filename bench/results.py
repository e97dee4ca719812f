"""The saved results from which the manual's tables and charts are made."""

import json
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "data/results"

Record = dict[str, Any]


def load(name: str) -> list[Record]:
    lines = (FOLDER / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def speedup(record: Record, baseline: str = "vendor") -> float:
    return float(record[f"{baseline}_us"] / record["time_us"])


def compared(records: list[Record], baseline: str = "vendor") -> list[Record]:
    """Those for which the baseline has a kernel."""
    return [record for record in records if f"{baseline}_us" in record]
