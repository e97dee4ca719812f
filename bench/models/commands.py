"""What each command does with one case."""

import argparse
import contextlib
import dataclasses
import fcntl
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch._functorch import config as aot_config
from torch._inductor.utils import fresh_cache
from torch._subclasses.fake_tensor import FakeTensorMode

import gemcut
from bench.models import accuracy, deploying, timing
from bench.models.cases import TRAINING, Case
from gemcut.torch import Report, record_reports

TYPES = {"f16": torch.float16, "bf16": torch.bfloat16}

Row = dict[str, Any]


def compiled(model: nn.Module, backend: str = "gemcut", **options: Any) -> Any:
    return torch.compile(
        model, backend=backend, fullgraph=True, dynamic=False, options=options or None
    )


def judge(
    case: Case, model: nn.Module, x: Tensor, ours: Any, dtype: torch.dtype
) -> Row:
    is_training, weights = case.network.family == TRAINING, case.network.dtype
    if weights == torch.float64:
        verdict = accuracy.check_f64_training(model, x, ours)
    elif is_training:
        verdict = accuracy.check_mixed_training(model, x, ours, dtype)
    elif weights == torch.float32:
        verdict = accuracy.check_f32_inference(model, x, ours)
    else:
        verdict = accuracy.check_inference(model, x, ours)
    return {"passed": verdict.share_of_bound <= 1, **dataclasses.asdict(verdict)}


def check(case: Case, flags: argparse.Namespace) -> Row:
    with torch.device("cpu" if flags.tiny else "cuda"):
        model, x = case.build(TYPES[flags.type])
    return judge(case, model, x, compiled(model, rest=flags.rest), TYPES[flags.type])


def compile_only(case: Case, flags: argparse.Namespace) -> Row:
    """Fake tensors give the graphs and the strides that a GPU's would."""
    dtype, is_training = TYPES[flags.type], case.network.family == TRAINING
    with FakeTensorMode():
        # Autograd takes even a fake GPU's tensors only where there is a GPU.
        with torch.device("cpu" if is_training else "cuda"):
            model, x = case.build(dtype)
        with (
            torch.set_grad_enabled(is_training),
            torch.autocast("cpu", dtype, enabled=is_training),
            aot_config.patch(force_non_lazy_backward_lowering=True),
        ):
            compiled(model, target=flags.target, dry_run=True, rest="eager")(x)
    return {"passed": True}


def step_of(
    model: nn.Module, x: Tensor, forward: Any, dtype: torch.dtype
) -> timing.Step:
    if model.training:
        mixed = torch.autocast("cuda", dtype)(forward)
        return lambda: accuracy.gradients(model, x, mixed)
    return torch.no_grad()(lambda: accuracy.named_outputs(forward(x)))


@contextlib.contextmanager
def machine(flags: argparse.Namespace, how: int) -> Iterator[None]:
    """Jobs share the machine while they compile, and time one after the other."""
    with open(os.path.join(flags.scratch, "lock"), "w") as lock:
        fcntl.flock(lock, how)
        yield


def time(case: Case, flags: argparse.Namespace) -> Row:
    row: Row = {}
    dtype = TYPES[flags.type]
    with machine(flags, fcntl.LOCK_SH):
        start_compilers(flags)
        with torch.device("cuda"):
            model, x = case.build(dtype)
        forwards = {"gemcut": compiled(model, rest=flags.rest)}
        if not flags.no_inductor:
            forwards["inductor"] = compiled(model, "inductor")
        forwards["eager"] = model
        steps = {name: step_of(model, x, f, dtype) for name, f in forwards.items()}
        for name, step in steps.items():
            # Neither compiler finds what the other, or another model, compiled.
            os.environ["GEMCUT_CACHE"] = tempfile.mkdtemp(dir=flags.scratch)
            with fresh_cache(dir=flags.scratch, delete=False):
                row[f"{name}_first_s"] = timing.first_call_seconds(step)
        row |= judge(case, model, x, forwards["gemcut"], dtype)
        replays = {name: timing.capture(name, step) for name, step in steps.items()}
        torch.cuda.empty_cache()
    with machine(flags, fcntl.LOCK_EX):
        replayed, called = timing.median_ms(replays), timing.median_ms(steps)
        for name in list(replays)[:-1] * flags.profile:
            row[f"{name}_kernels"] = timing.kernel_times(replays[name])
    for name in steps:
        row |= {f"{name}_ms": replayed[name], f"{name}_call_ms": called[name]}
        if name != "eager":
            row[f"{name}_speedup"] = replayed["eager"] / replayed[name]
    if "inductor" in steps:
        row["ratio"] = replayed["inductor"] / replayed["gemcut"]
        row["call_ratio"] = called["inductor"] / called["gemcut"]
    return row


def deploy(case: Case, flags: argparse.Namespace) -> Row:
    dtype, folder = TYPES[flags.type], Path(tempfile.mkdtemp(dir=flags.scratch))
    with machine(flags, fcntl.LOCK_SH):
        model, x = case.build(dtype)
        row: Row = {"compile_s": deploying.save_plan(model, x, folder)}
        model, x, plan = model.cuda(), x.cuda(), gemcut.load(folder)
        steps = {
            "plan": deploying.step_of(plan, x),
            "gemcut": step_of(model, x, compiled(model), dtype),
        }
        row |= judge(case, model, x, lambda _: (*steps["plan"]().values(),), dtype)
        replays = {name: timing.capture(name, step) for name, step in steps.items()}
        torch.cuda.empty_cache()
    with machine(flags, fcntl.LOCK_EX):
        replayed, called = timing.median_ms(replays), timing.median_ms(steps)
        row["native_ms"] = deploying.ms_without_python(folder)
    for name in steps:
        row |= {f"{name}_ms": replayed[name], f"{name}_call_ms": called[name]}
    return row | {"launches": len(plan.kernels), "workspace": plan.workspace_bytes}


def start_compilers(flags: argparse.Namespace) -> None:
    """So that no model's first call pays for a compiler's start-up."""
    layer = nn.Sequential(nn.Conv2d(8, 8, 1), nn.Softmax(1)).cuda()
    with torch.no_grad():
        compiled(layer, rest=flags.rest)(torch.zeros(1, 8, 8, 8, device="cuda"))
        if not flags.no_inductor:
            compiled(layer, "inductor")(torch.zeros(1, 8, 8, 8, device="cuda"))


def coverage(reports: Sequence[Report]) -> Row:
    return {
        "products": sum(len(report.taken) for report in reports),
        "products_left": sum(x.is_product for report in reports for x in report.left),
        "ops_left": sorted({x.op for report in reports for x in report.left}),
    }


def run(case: Case, flags: argparse.Namespace) -> Row:
    commands: dict[str, Callable[[Case, argparse.Namespace], Row]] = {
        "check": check,
        "compile": compile_only,
        "time": time,
        "deploy": deploy,
    }
    # It is on by default, but the other cases' wider runs must be f32 indeed.
    torch.backends.cudnn.allow_tf32 = case.name == "resnet50-f32"
    # Eager and Inductor get cuDNN's fastest kernels.
    torch.backends.cudnn.benchmark = flags.command == "time"
    torch.compiler.reset()
    with record_reports() as reports:
        try:
            row = commands[flags.command](case, flags)
            row |= coverage(reports[flags.command == "time" :])
            # Matching eager proves nothing where eager did the work.
            row["passed"] &= row["products"] > 0 and row["products_left"] == 0
        except Exception as error:  # A trip to a GPU is too dear to end at one failure.
            traceback.print_exc()
            row = {"passed": False, "exception": repr(error)[:200]}
    if flags.reports:
        print(case.name, *reports, sep="\n", file=sys.stderr)
    return {"model": case.name, "batch": case.batch, **row}
