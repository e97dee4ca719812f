"""attention and its gradients, which compile for each shape and layout they meet."""

import functools
import numbers
from collections.abc import Mapping
from typing import Any, Literal

from ._dlpack import SupportsDLPack, is_for_pytorch
from ._errors import BadInput
from ._plan import Plan, compile_once
from ._scores import Scores, attention_function
from ._site import Site
from ._types import (
    F16,
    F32,
    Element,
    Sizes,
    TensorType,
    alignment_of,
    integers,
    packed_strides,
    require_operand_element,
)

Causal = bool | Literal["bottom-right", "top-left"]
Tensors = tuple[tuple[str, TensorType], ...]


def _scores(
    causal: Causal, window: int | None, scale: float | None, softcap: float | None
) -> Scores:
    if causal not in (False, True, "bottom-right", "top-left"):
        raise BadInput(
            f'causal must be a bool, "bottom-right" or "top-left", not {causal!r}'
        )
    if window is not None and not (
        isinstance(window, numbers.Integral) and 0 < int(window) < 2**63
    ):
        raise BadInput(f"window must be a whole number from 1, not {window!r}")
    for name, number in (("scale", scale), ("softcap", softcap)):
        if number is not None and not isinstance(number, numbers.Real):
            raise BadInput(f"{name} must be a number, not {number!r}")
    corner = "top_left" if causal == "top-left" else "bottom_right"
    return Scores(scale, softcap, corner if causal else None, window)


@functools.cache
def _plan_for(
    inputs: Tensors,
    outputs: Tensors,
    scores: Scores,
    alignment: int,
    target: str,
    workspace: int | None,
) -> Plan:
    source = attention_function(dict(inputs), dict(outputs), scores, alignment)
    return compile_once(source.text, target, workspace)


class _Call:
    def __init__(
        self,
        required: Mapping[str, Any],
        optional: Mapping[str, Any],
        outputs: Mapping[str, Any],
        stream: int | None,
    ) -> None:
        inputs = dict(required) | {n: x for n, x in optional.items() if x is not None}
        self.results = {name: x for name, x in outputs.items() if x is not None}
        self.site = Site(inputs | self.results, stream)
        self.inputs = {n: self.site.borrow_input(x, n) for n, x in inputs.items()}
        self.types = {name: tensor.type for name, tensor in self.inputs.items()}
        for name in "qkv":
            if len(shape := self.types[name].shape) != 4:
                raise BadInput(f"{name} must be [batch, heads, seq, dim], not {shape}")
            if not (element := self.types[name].element).is_float:
                raise BadInput(f"{name} must hold floats, not {element.name}")
        if "pages" in self.types and len(shape := self.types["pages"].shape) != 2:
            raise BadInput(f"pages must be [batch, pages], not {shape}")

    def provide(self, name: str, shape: Sizes, element: Element, like: str) -> Any:
        """A new result has its heads and sequence in the order of the input `like`."""
        if name not in self.results:
            strides = integers(self.types[like].tidied().strides)
            order = (
                (0, 2, 1, 3)
                if len(shape) == 4 and strides[2] > strides[1] > 0
                else None
            )
            type = TensorType(shape, packed_strides(shape, order), element)
            self.results[name] = self.site.allocate(
                type, "out" if name == "o" else name
            )
        return self.results[name]

    def run(self, scores: Scores, target: str | None) -> None:
        outputs = {name: self.site.borrow(x, name) for name, x in self.results.items()}
        for name, tensor in (self.inputs | outputs).items():
            require_operand_element(tensor.type, name)
        operands = [*self.inputs.values(), *outputs.values()]
        plan = _plan_for(
            tuple(self.types.items()),
            tuple((name, output.type) for name, output in outputs.items()),
            scores,
            alignment_of(operand.address for operand in operands),
            target or self.site.place.target,
            None if self.site.can_allocate else 0,
        )
        plan._run(self.site, operands, None)


def attention(
    q: SupportsDLPack,
    k: SupportsDLPack,
    v: SupportsDLPack,
    *,
    causal: Causal = False,
    window: int | None = None,
    scale: float | None = None,
    softcap: float | None = None,
    bias: SupportsDLPack | None = None,
    mask: SupportsDLPack | None = None,
    lengths: SupportsDLPack | None = None,
    pages: SupportsDLPack | None = None,
    return_lse: bool = False,
    out: SupportsDLPack | None = None,
    lse: SupportsDLPack | None = None,
    target: str | None = None,
    stream: int | None = None,
) -> Any:
    """Computes softmax(scale * q @ k^T) @ v. A query that sees no key gets zeros.

    Args:
        q: [batch, heads, queries, dim], with any strides.
        k: [batch, key heads, keys, dim]. Neighbouring heads share a key head.
        v: [batch, key heads, keys, dim of the result].
        causal: Hides later keys. True lets the last query see them all, as
            FlashAttention does. "top-left" is PyTorch's `is_causal`.
        window: With `causal`, a query sees only its last so many keys.
        scale: The default is 1 / sqrt(dim).
        softcap: A score s becomes softcap * tanh(s / softcap), before any bias.
        bias: Is added to the scores, [batch, heads, queries, keys], and broadcasts.
        mask: Of bool, like `bias`. False hides a key.
        lengths: [batch] of int32. Keys beyond these have no effect.
        pages: [batch, pages] of int32, with `lengths`. It lists each entry's pages
            in k and v, which are then [pool, key heads, page size, dim].
        return_lse: Also gives each query's log-sum-exp, in f32.
        out: Receives the result. A new one has q's type, or f16 for fp8.
        lse: Receives the log-sum-exp.
        target: As for `matmul`, and so is `stream`.

    Returns:
        The result, or with `return_lse` a pair.
    """
    scores = _scores(causal, window, scale, softcap)
    optional = {"bias": bias, "mask": mask, "lengths": lengths, "pages": pages}
    if is_for_pytorch((q, k, v), (bias, mask, lengths, pages), out, lse, stream):
        from .torch import _ops

        results = _ops.attention(q, k, v, optional, scores, target)
    else:
        outputs = {"o": out, "lse": lse}
        results = run_attention(
            q, k, v, optional, scores, return_lse, target, outputs, stream
        )
    return results if return_lse else results[0]


def run_attention(
    q: SupportsDLPack,
    k: SupportsDLPack,
    v: SupportsDLPack,
    optional: Mapping[str, Any],
    scores: Scores,
    return_lse: bool,
    target: str | None,
    outputs: Mapping[str, Any],
    stream: int | None = None,
) -> tuple[Any, Any]:
    call = _Call({"q": q, "k": k, "v": v}, optional, outputs, stream)
    rows, element = call.types["q"].shape[:3], call.types["q"].element
    shape = (*rows, call.types["v"].shape[3])
    out = call.provide("o", shape, element if element.bytes > 1 else F16, "q")
    lse = call.provide("lse", rows, F32, "q") if return_lse else None
    call.run(scores, target)
    return out, lse


def attention_backward(
    q: SupportsDLPack,
    k: SupportsDLPack,
    v: SupportsDLPack,
    o: SupportsDLPack,
    lse: SupportsDLPack,
    do: SupportsDLPack,
    *,
    causal: Causal = False,
    window: int | None = None,
    scale: float | None = None,
    softcap: float | None = None,
    bias: SupportsDLPack | None = None,
    mask: SupportsDLPack | None = None,
    target: str | None = None,
) -> tuple[Any, Any, Any]:
    """Gives the gradients of q, k and v, which repeat bit for bit.

    It takes the arguments and results of `attention`, and the gradient `do` of its
    result. On a GPU the tensors are PyTorch's, whose allocator lends a workspace.
    """
    scores = _scores(causal, window, scale, softcap)
    required = {"q": q, "k": k, "v": v, "o": o, "lse": lse, "do": do}
    return run_backward(required, {"bias": bias, "mask": mask}, scores, target)


def run_backward(
    required: Mapping[str, Any],
    optional: Mapping[str, Any],
    scores: Scores,
    target: str | None,
) -> tuple[Any, Any, Any]:
    call = _Call(required, optional, {}, None)
    dq, dk, dv = (
        call.provide(f"d{x}", call.types[x].shape, call.types[x].element, x)
        for x in "qkv"
    )
    call.run(scores, target)
    return dq, dk, dv
