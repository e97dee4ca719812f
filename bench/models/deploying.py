"""Compiles a model's export to a plan, and times that as it would be deployed."""

import json
import subprocess
import time
from pathlib import Path

import torch
from torch import Tensor, nn

import gemcut
from bench.models import accuracy, timing
from gemcut._installation import program


def save_plan(model: nn.Module, x: Tensor, folder: Path) -> float:
    """From the tensors on the host. Returns the seconds that compiling took."""
    exported = torch.export.export(model, (x.contiguous(),))
    target = gemcut.device_target(x.cuda())
    start = time.perf_counter()
    gemcut.compile(exported, target=target).save(folder)
    return time.perf_counter() - start


def step_of(plan: gemcut.Plan, x: Tensor) -> timing.Step:
    x = x.contiguous()
    outputs = plan.run(x)

    def step() -> accuracy.Results:
        plan(x, **outputs)
        return accuracy.named_outputs(tuple(outputs.values()))

    return step


def ms_without_python(folder: Path) -> float:
    printed = subprocess.check_output([program(), "bench", folder, "--json"])
    return float(json.loads(printed)["time_us"]) / 1000
