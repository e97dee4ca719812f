"""Reads the options of `torch.compile`, and hands its graphs to the lowering."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.guards import install_guard
from torch._dynamo.source import GlobalStateSource
from torch._guards import TracingContext
from torch.fx import GraphModule
from torch.utils._pytree import tree_leaves
from torch.utils._triton import has_triton

from .._errors import BadInput
from .._library import SIMULATED_TARGET
from .._operations import is_in_backward_pass
from .._plan import compile
from ._contractions import mark_backward, mark_tf32, tf32_switches
from ._lowering import Lowering, Runner
from ._plans import Options, unload_unused
from ._report import log, publish

_MODES = "default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"
_AUTOTUNED_CANDIDATES = 32


def _differentiates(module: GraphModule) -> bool:
    """Whether gradients are computed outside a backward graph of their own.

    Compiled autograd calls the backend from the engine, and torch.func.grad is
    traced together with its forward pass.
    """
    starts = (torch._C._functorch._grad_increment_nesting, torch.autograd.grad)
    return is_in_backward_pass() or any(
        node.target in starts for node in module.graph.nodes
    )


def _guard_tf32(switches: tuple[bool, bool]) -> None:
    """Dynamo itself does not watch cuDNN's switch."""

    def add(builder: Any, guard: Any) -> None:
        builder.guard_manager.root.add_lambda_guard(
            lambda _: tf32_switches() == switches,
            [f"TF32 for GEMMs and convolutions == {switches}"],
            guard.user_stack,
        )

    if TracingContext.try_get():
        install_guard(GlobalStateSource().make_guard(add))


def _is_on_gpu(module: GraphModule, inputs: Sequence[object]) -> bool:
    examples = [inputs, *(x.meta.get("example_value") for x in module.graph.nodes)]
    return any(isinstance(x, torch.Tensor) and x.is_cuda for x in tree_leaves(examples))


def _table_of(options: Options) -> Any:
    if options.table is None:
        return os.environ.get("GEMCUT_TUNING_TABLE", "")
    return options.table


def _autotuned(options: Options) -> Options:
    folder = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    table = _table_of(options) or Path(folder) / "gemcut-tuning.txt"
    return replace(options, table=table, tune=options.tune or _AUTOTUNED_CANDIDATES)


def _check(options: Options) -> None:
    """A wrong option must not pass for a reason to leave every contraction."""
    if options.rest not in ("inductor", "eager"):
        raise BadInput(f'rest must be "inductor" or "eager", not {options.rest!r}')
    if not (isinstance(options.tune, int) and options.tune >= 0):
        raise BadInput(f"tune must be a number of candidates, not {options.tune!r}")
    table = _table_of(options)
    if options.tune and not table:
        raise BadInput("tune needs a table to keep its results in")
    if options.tune:
        # An empty file is an empty table.
        Path(table).parent.mkdir(parents=True, exist_ok=True)
        Path(table).touch()
    if options.target is not None or table:
        target = SIMULATED_TARGET if options.target is None else options.target
        compile("gemm --m 0 --n 0 --k 0", target=target, table=table)


def _read(given: Mapping[str, Any], mode: str | None, is_on_gpu: bool) -> Options:
    known = [field.name for field in fields(Options)]
    if unknown := sorted(set(given) - set(known)):
        raise BadInput(f"unknown option {unknown[0]!r}; Gemcut has {', '.join(known)}")
    if mode not in (None, *_MODES):
        raise BadInput(f"Gemcut has no mode {mode!r}; it has {', '.join(_MODES)}")
    options = Options(**given)
    if options.rest is None:
        rest = "inductor" if is_on_gpu and has_triton() else "eager"
        options = replace(options, rest=rest)
        if is_on_gpu and rest == "eager":
            log.warning("Triton is missing, so what Gemcut leaves runs eagerly")
    if is_on_gpu and mode in _MODES[2:]:
        options = _autotuned(options)
    _check(options)
    return options


def backend(
    module: GraphModule,
    example_inputs: Sequence[object],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """What `torch.compile` calls for `backend="gemcut"`.

    Its `options` may hold:
        target: What to compile for. The default is the tensors' GPU, and for those
            on the CPU "gfx942", in the simulator.
        rest: What runs the ops that Gemcut leaves: "inductor" or "eager". The
            default is the first on a GPU for which Triton is installed.
        dry_run: Compiles and reports, but lets PyTorch run everything.
        table: A tuning table. The default is $GEMCUT_TUNING_TABLE.
        tune: How many schedules of each kernel to time first, for that table.
    """
    chosen = _read(options or {}, mode, _is_on_gpu(module, example_inputs))
    differentiates, switches = _differentiates(module), tf32_switches()
    _guard_tf32(switches)
    unload_unused()

    def lower(graph: GraphModule, kind: str, inputs: Sequence[Any]) -> Lowering:
        mark_tf32(graph.graph, switches)
        if kind == "backward" or differentiates:
            mark_backward(graph.graph, spares_recomputed=not differentiates)
        lowering = Lowering(graph, chosen, inputs)
        publish(lowering.report(kind))
        if not chosen.dry_run:
            lowering.start_loading()
        return lowering

    if chosen.rest == "inductor":
        # Importing Inductor takes seconds.
        from ._inductor import compile_with_inductor

        return compile_with_inductor(
            module, example_inputs, mode, lower, chosen.dry_run
        )

    def compiler(kind: str) -> Callable[..., Runner]:
        def compile_graph(graph: GraphModule, inputs: Sequence[Any]) -> Runner:
            lowering = lower(graph, kind, inputs)
            runner: Runner = (
                (lambda x: graph(*x)) if chosen.dry_run else lowering.runner()
            )
            runner._boxed_call = True  # type: ignore[attr-defined]
            return runner

        return compile_graph

    compile_module = aot_autograd(
        inference_compiler=compiler("inference"),
        fw_compiler=compiler("forward"),
        bw_compiler=compiler("backward"),
    )
    return compile_module(module, example_inputs)
