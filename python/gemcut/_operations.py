"""matmul and conv, which compile a kernel for each shape and layout they meet."""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from . import _activations
from ._dlpack import SupportsDLPack, is_for_pytorch
from ._errors import BadInput
from ._function import Contraction, Conv, Gemm, accumulator_of
from ._plan import Plan, compile_once
from ._scalars import Argument, Value, read, scaled_sum
from ._site import Site
from ._stage import Stage
from ._types import (
    BOOL,
    ELEMENTS,
    F16,
    I32,
    U8,
    Element,
    Integers,
    Sizes,
    TensorType,
    alignment_of,
    channels_last,
    integers,
    packed_strides,
    per_channel,
    require_operand_element,
)
from ._window import Window

Activation = Literal["relu", "relu6", "gelu", "gelu-erf", "swish", "silu"]

_ACTIVATIONS: dict[str | None, Callable[[Value, Element], Value]] = {
    None: lambda x, _: x,
    "relu": lambda x, _: _activations.relu(x),
    "relu6": lambda x, _: _activations.relu6(x),
    "gelu": lambda x, _: _activations.gelu_tanh(x),
    "gelu-erf": _activations.gelu_erf,
    "swish": _activations.swish,
    "silu": _activations.swish,
}


@dataclass(frozen=True)
class _Epilogue:
    """activation(alpha * accumulator + addends), in the result's shape."""

    alpha: float
    addends: tuple[Argument, ...]
    activation: str | None
    output: TensorType


@functools.cache
def _plan_for(
    contraction: Contraction,
    epilogue: _Epilogue,
    alignment: int,
    target: str,
    workspace: int | None,
) -> Plan:
    if contraction.accumulators.element == I32 and epilogue != _Epilogue(
        1, (), None, epilogue.output
    ):
        raise BadInput("integer operands take no alpha, bias, residual or activation")
    real = contraction.accumulators.element.mlir
    addends = [(read(addend, real), 1) for addend in epilogue.addends]
    value = scaled_sum([(accumulator_of(contraction), epilogue.alpha), *addends], real)
    value = _ACTIVATIONS[epilogue.activation](value, epilogue.output.element)
    function = Stage(contraction, [(value, epilogue.output)])
    return compile_once(function.mlir(alignment), target, workspace)


def element_of_result(operand: Element, name: str | None) -> Element:
    if name is None:
        return I32 if not operand.is_float else operand if operand.bytes > 1 else F16
    known = {each.name: each for each in ELEMENTS if each not in (U8, BOOL)}
    for element in known.values():
        if name in element.names:
            return element
    raise BadInput(f"out_type must be one of {', '.join(known)}, not {name!r}")


class _Call:
    """What matmul and conv share: the operands, the epilogue and the result."""

    def __init__(
        self,
        inputs: dict[str, SupportsDLPack | None],
        out: SupportsDLPack | None,
        stream: int | None,
    ) -> None:
        optional = ("bias", "residual", "out")
        given: dict[str, Any] = {
            name: tensor
            for name, tensor in (inputs | {"out": out}).items()
            if tensor is not None or name not in optional
        }
        self.site = Site(given, stream)
        self.out = given.pop("out", None)
        self.inputs = {n: self.site.borrow_input(x, n) for n, x in given.items()}
        self.types = {name: tensor.type for name, tensor in self.inputs.items()}
        for name, type in self.types.items():
            require_operand_element(type, name)
            if type.element in (U8, BOOL):
                raise BadInput(f"{name} holds {type.element.name}, which is no number")

    def make_output(
        self, shape: Sizes, order: Integers, out_type: str | None
    ) -> TensorType:
        if self.out is None:
            first = next(iter(self.types.values())).element
            element = element_of_result(first, out_type)
            type = TensorType(shape, packed_strides(shape, order), element)
            self.out = self.site.allocate(type, "out")
        self.output = self.site.borrow(self.out, "out")
        type = self.output.type
        require_operand_element(type, "out")
        if type.shape != shape:
            raise BadInput(f"out has the shape {type.shape}, but the result {shape}")
        if out_type not in (None, *type.element.names):
            raise BadInput(f"out holds {type.element.name}, but out_type is {out_type}")
        return type

    def run(
        self,
        contraction: Contraction,
        alpha: float,
        activation: str | None,
        target: str | None,
    ) -> Any:
        if activation not in _ACTIVATIONS:
            known = ", ".join(name for name in _ACTIVATIONS if name)
            raise BadInput(f"activation must be one of {known}, not {activation!r}")
        shape, loops = self.output.type.shape, contraction.accumulators.shape
        addends = tuple(
            Argument(name, _spread(self.types[name], name, shape, loops))
            for name in ("bias", "residual")
            if name in self.types
        )
        output = _spread(self.output.type, "out", shape, loops)
        operands = [*self.inputs.values(), self.output]
        plan = _plan_for(
            contraction,
            _Epilogue(float(alpha), addends, activation, output),
            alignment_of(operand.address for operand in operands),
            target or self.site.place.target,
            None if self.site.can_allocate else 0,
        )
        plan._run(self.site, operands, None)
        return self.out


def is_in_backward_pass() -> bool:
    """Whether PyTorch's autograd engine is calling."""
    torch = sys.modules.get("torch")
    return torch is not None and torch._C._current_graph_task_id() != -1


def _spread(type: TensorType, name: str, shape: Sizes, loops: Sizes) -> TensorType:
    """`type` broadcast to `shape`, whose dimensions are then joined into `loops`."""
    broadcast = type.broadcast(shape)
    if broadcast is None:
        raise BadInput(f"{name} of shape {type.shape} does not broadcast to {shape}")
    joined = broadcast.reshaped(loops)
    if joined is None:
        raise BadInput(
            f"the batch dimensions of {name} do not have one stride between "
            f"matrices; pass a contiguous copy of shape {shape}"
        )
    return joined


def matmul(
    a: SupportsDLPack,
    b: SupportsDLPack,
    *,
    alpha: float = 1.0,
    bias: SupportsDLPack | None = None,
    residual: SupportsDLPack | None = None,
    activation: Activation | None = None,
    out: SupportsDLPack | None = None,
    out_type: str | None = None,
    tf32: bool = False,
    target: str | None = None,
    stream: int | None = None,
) -> Any:
    """Computes activation(alpha * a @ b + bias + residual), rounded once.

    Args:
        a: [..., m, k], with any strides.
        b: [..., k, n]. Leading dimensions broadcast, as do `bias` and `residual`.
        activation: "gelu" is the tanh form.
        out: Receives the result. It shares no memory with the inputs.
        out_type: Such as "f32". The default is the type of `out`, or else of `a`.
        tf32: Lets f32 operands be rounded to a 10-bit mantissa.
        target: The default is the tensors' GPU, or "gfx942" for the simulator.
        stream: The address of a GPU stream. The default is PyTorch's current stream
            for its tensors, and else the default stream.

    Returns:
        `out`, or a new PyTorch tensor for PyTorch's operands, or a NumPy array.
    """
    if is_for_pytorch((a, b), (bias, residual), out, stream):
        from .torch import _ops

        settings = alpha, activation, out_type, tf32, target
        return _ops.matmul(a, b, bias, residual, *settings)
    return run_matmul(
        a, b, bias, residual, alpha, activation, out_type, tf32, target, out, stream
    )


def run_matmul(
    a: SupportsDLPack,
    b: SupportsDLPack,
    bias: SupportsDLPack | None,
    residual: SupportsDLPack | None,
    alpha: float,
    activation: str | None,
    out_type: str | None,
    tf32: bool,
    target: str | None,
    out: SupportsDLPack | None = None,
    stream: int | None = None,
) -> Any:
    call = _Call({"a": a, "b": b, "bias": bias, "residual": residual}, out, stream)
    left, right = call.types["a"], call.types["b"]
    if min(len(left.shape), len(right.shape)) < 2 or left.shape[-1] != right.shape[-2]:
        raise BadInput(
            f"a and b must be [..., m, k] and [..., k, n], not {left.shape} "
            f"and {right.shape}"
        )
    rank = max(len(left.shape), len(right.shape))
    padded = [(1,) * (rank - len(x.shape)) + x.shape[:-2] for x in (left, right)]
    batch = tuple(j if i == 1 else i for i, j in zip(*padded, strict=True))
    joined = (math.prod(batch),) if batch else ()
    first, second = (
        Argument(name, _spread(x, name, batch + x.shape[-2:], joined + x.shape[-2:]))
        for name, x in (("a", left), ("b", right))
    )
    shape = (*batch, left.shape[-2], right.shape[-1])
    call.make_output(shape, tuple(range(rank)), out_type)
    contraction = Gemm(first, second, bool(tf32), is_in_backward_pass())
    return call.run(contraction, alpha, activation, target)


def _rank_of(x: SupportsDLPack) -> int:
    if hasattr(x, "shape"):
        return len(x.shape)
    return len(Site({"x": x}, None).borrow_input(x, "x").type.shape)


def conv(
    x: SupportsDLPack,
    w: SupportsDLPack,
    *,
    stride: int | Sequence[int] = 1,
    dilation: int | Sequence[int] = 1,
    pad: int | Sequence[int] = 0,
    pad_end: int | Sequence[int] | None = None,
    groups: int = 1,
    alpha: float = 1.0,
    bias: SupportsDLPack | None = None,
    residual: SupportsDLPack | None = None,
    activation: Activation | None = None,
    out: SupportsDLPack | None = None,
    out_type: str | None = None,
    tf32: bool = False,
    target: str | None = None,
    stream: int | None = None,
) -> Any:
    """Cross-correlates images with filters, in one to three dimensions.

    The dimensions are PyTorch's whatever the layout, which the strides give. The
    result is channels-last if `x` is. The other arguments are those of `matmul`.

    Args:
        x: [n, c, ...].
        w: [k, c / groups, ...].
        pad_end: The padding behind each dimension. The default is `pad`.
        bias: [k].
    """
    window = Window.read(_rank_of(x) - 2, stride, dilation, pad, pad_end, groups)
    settings = alpha, activation, out_type, tf32, target
    if is_for_pytorch((x, w), (bias, residual), out, stream):
        from .torch import _ops

        return _ops.conv(x, w, bias, residual, window, *settings)
    return run_conv(x, w, bias, residual, window, *settings, out, stream)


def run_conv(
    x: SupportsDLPack,
    w: SupportsDLPack,
    bias: SupportsDLPack | None,
    residual: SupportsDLPack | None,
    window: Window,
    alpha: float,
    activation: str | None,
    out_type: str | None,
    tf32: bool,
    target: str | None,
    out: SupportsDLPack | None = None,
    stream: int | None = None,
) -> Any:
    call = _Call({"x": x, "w": w, "bias": bias, "residual": residual}, out, stream)
    images, filters = call.types["x"], call.types["w"]
    shape = window.shape_of_result(integers(images.shape), integers(filters.shape))
    rank = len(shape) - 2
    if vector := call.types.get("bias"):
        if vector.shape != filters.shape[:1]:
            raise BadInput(f"bias must be {filters.shape[:1]}, not {vector.shape}")
        call.types["bias"] = per_channel(vector, rank + 2)

    order = channels_last(rank + 2)
    if images.tidied(order).strides[1] != 1:
        order = tuple(range(rank + 2))
    y = call.make_output(shape, order, out_type)
    contraction = _conv_of("fwd", call, y, window, tf32)
    return call.run(contraction, alpha, activation, target)


def _conv_of(
    direction: str, call: _Call, result: TensorType, window: Window, tf32: bool
) -> Conv:
    first, second = [Argument(*each) for each in call.types.items()][:2]
    return Conv(
        direction, first, second, result, *window, bool(tf32), is_in_backward_pass()
    )


def run_conv_gradient(
    direction: str,
    operands: tuple[SupportsDLPack, SupportsDLPack],
    out: SupportsDLPack,
    window: Window,
    alpha: float,
    tf32: bool,
    target: str | None,
) -> Any:
    """The operands are the gradient of the result, and w or x."""
    call = _Call(dict(zip(("gradient", "other"), operands, strict=True)), out, None)
    result = call.site.borrow(out, "out").type
    call.make_output(result.shape, result.order, None)
    return call.run(
        _conv_of(direction, call, result, window, tf32), alpha, None, target
    )
