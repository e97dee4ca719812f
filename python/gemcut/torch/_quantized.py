"""A linear layer with weights of four bits, read from checkpoints' own formats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .._errors import BadInput
from .._plan import Plan, PreparedPlan, compile_once, device_target
from .._types import alignment_of

_TYPES = {torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32"}
# For each of a word's eight columns, the nibble in which AWQ keeps it.
_AWQ_NIBBLES = (0, 4, 1, 5, 2, 6, 3, 7)
_MIDDLE_CODE = 8

Layer = Mapping[str, torch.Tensor]


def _matrix(layer: Layer, name: str) -> torch.Tensor:
    if name not in layer:
        raise BadInput(f"the layer has no {name}; it has {', '.join(layer)}")
    if layer[name].ndim != 2:
        raise BadInput(f"{name} must be a matrix, not {tuple(layer[name].shape)}")
    return layer[name]


def _unpack(
    layer: Layer, name: str, dim: int, nibbles: Sequence[int] = range(8)
) -> torch.Tensor:
    """The codes in a matrix of words, each of which has eight along `dim`."""
    words = _matrix(layer, name)
    if words.dtype != torch.int32:
        raise BadInput(f"{name} must hold int32, not {words.dtype}")
    codes = [(words >> 4 * nibble & 15).to(torch.uint8) for nibble in nibbles]
    return torch.stack(codes, dim + 1).flatten(dim, dim + 1)


def _require_shape(tensor: torch.Tensor, name: str, *shape: int) -> None:
    if tensor.shape != shape:
        raise BadInput(
            f"the {name} have the shape {tuple(tensor.shape)}, but these weights need "
            f"{shape}; check the group size, and that the codes have four bits"
        )


def _order_by_group(groups: torch.Tensor, size: int) -> torch.Tensor | None:
    """The inputs in an order that keeps each group together, unless theirs does."""
    inputs = torch.arange(len(groups), device=groups.device)
    ordered, order = groups.sort(stable=True)
    if not torch.equal(ordered.long(), inputs // size):
        raise BadInput(f"g_idx must give each group {size} inputs, or the last fewer")
    return None if torch.equal(order, inputs) else order


@dataclass(frozen=True)
class _Packed:
    problem: str
    weights: list[tuple[torch.Tensor, int]]
    plan: PreparedPlan

    def is_of(self, weights: list[tuple[torch.Tensor, int]]) -> bool:
        return all(
            then is now and changes == more
            for (then, changes), (now, more) in zip(self.weights, weights, strict=True)
        )


class QuantizedLinear(torch.nn.Module):
    """x @ weight.T + bias, where a weight is (code - zero) * scale. It has no gradient.

    Args:
        codes: [out_features, in_features], from 0 to 15.
        scales: [out_features, groups].
        zeros: Like the scales, from 0 to 15. The default is 8.
        group_size: The inputs that share a scale, or -1 for all.
        groups: [in_features], the group of each input. The default is in order.
    """

    codes: torch.Tensor
    scale_bits: torch.Tensor
    zeros: torch.Tensor | None
    order: torch.Tensor | None
    bias: torch.Tensor | None
    _packed: _Packed | None = None

    def __init__(
        self,
        codes: torch.Tensor,
        scales: torch.Tensor,
        zeros: torch.Tensor | None = None,
        bias: torch.Tensor | None = None,
        *,
        group_size: int,
        groups: torch.Tensor | None = None,
    ) -> None:
        super().__init__()
        if codes.ndim != 2 or not codes.numel() or codes.shape[1] % 2:
            raise BadInput(
                "the codes must be a matrix with an even number of inputs, not "
                f"{tuple(codes.shape)}"
            )
        if group_size < 1 and group_size != -1:
            raise BadInput(f"group_size must be positive or -1, not {group_size}")
        n, k = self.out_features, self.in_features = codes.shape
        self.group_size = k if group_size == -1 else group_size
        _require_shape(scales, "scales", n, -(-k // self.group_size))
        if zeros is None:
            zeros = torch.full_like(scales, _MIDDLE_CODE, dtype=torch.uint8)
        _require_shape(zeros, "zero points", *scales.shape)
        for tensor, name in (codes, "codes"), (zeros, "zero points"):
            if tensor.is_floating_point() or tensor.min() < 0 or tensor.max() > 15:
                raise BadInput(f"the {name} must be integers from 0 to 15")
        if bias is not None:
            _require_shape(bias, "biases", n)
        order = None
        if groups is not None:
            _require_shape(groups, "entries of g_idx", k)
            order = _order_by_group(groups, self.group_size)

        codes = (codes if order is None else codes[:, order]).to(torch.uint8)
        # Signed codes need no zero points, and their kernels are faster.
        is_symmetric = bool((zeros == _MIDDLE_CODE).all())
        if is_symmetric:
            codes = codes ^ _MIDDLE_CODE
        tensors = {
            "codes": codes[:, 0::2] | codes[:, 1::2] << 4,
            # As integers, the scales keep their digits when the model is cast.
            "scale_bits": scales.detach().float().contiguous().view(torch.int32),
            "zeros": None if is_symmetric else zeros.to(torch.uint8),
            "order": order,
            "bias": None if bias is None else bias.detach(),
        }
        for name, each in tensors.items():
            self.register_buffer(name, None if each is None else each.contiguous())

    @classmethod
    def from_gptq(
        cls, layer: Layer, group_size: int, checkpoint_format: str = "gptq"
    ) -> "QuantizedLinear":
        """From `qweight`, `qzeros` and `scales`, and any `g_idx` and `bias`."""
        if checkpoint_format not in ("gptq", "gptq_v2"):
            raise BadInput(
                f"checkpoint_format must be gptq or gptq_v2, not {checkpoint_format!r}"
            )
        # The first version stores each zero point less one.
        zeros = (_unpack(layer, "qzeros", 1) + int(checkpoint_format == "gptq")) & 15
        return cls(
            _unpack(layer, "qweight", 0).T,
            _matrix(layer, "scales").T,
            zeros.T,
            layer.get("bias"),
            group_size=group_size,
            groups=layer.get("g_idx"),
        )

    @classmethod
    def from_awq(cls, layer: Layer, group_size: int) -> "QuantizedLinear":
        """From `qweight`, `qzeros`, `scales` and any `bias`, in AWQ's version GEMM."""
        return cls(
            _unpack(layer, "qweight", 1, _AWQ_NIBBLES).T,
            _matrix(layer, "scales").T,
            _unpack(layer, "qzeros", 1, _AWQ_NIBBLES).T,
            layer.get("bias"),
            group_size=group_size,
        )

    @classmethod
    def from_compressed_tensors(
        cls, layer: Layer, group_size: int
    ) -> "QuantizedLinear":
        """From the format pack-quantized, whose names start with `weight_`."""
        codes = _unpack(layer, "weight_packed", 1)
        n, k = (
            layer["weight_shape"].tolist() if "weight_shape" in layer else codes.shape
        )
        _require_shape(codes, "unpacked codes", n, -(-k // 8) * 8)
        has_zeros = "weight_zero_point" in layer
        return cls(
            codes[:, :k],
            _matrix(layer, "weight_scale"),
            _unpack(layer, "weight_zero_point", 0)[:n] if has_zeros else None,
            layer.get("bias"),
            group_size=group_size,
            groups=layer.get("weight_g_idx"),
        )

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}, group_size={self.group_size}"

    def prepare(self, x: torch.Tensor) -> None:
        """Packs a second copy of the weights, for inputs with the rows and type of x.

        It replaces the last such copy, and is dropped if the weights move or change.
        """
        problem, tensors = self._describe(x)
        plan = compile_once(f"{problem} --constant-b", device_target(tensors["d"]))
        constants = [tensors[b.name] for b in plan.buffers if b.role == "constant"]
        self._packed = _Packed(problem, self._weights(), plan.prepare(*constants))

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_packed": None}

    def _weights(self) -> list[tuple[torch.Tensor, int]]:
        """Each with the count of its changes, which inference mode does not keep."""
        return [
            (each, 0 if each.is_inference() else each._version)
            for each in (self.codes, self.scale_bits, self.zeros)
            if each is not None
        ]

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self._packed = None
        super()._load_from_state_dict(*args, **kwargs)

    def _describe(self, x: torch.Tensor) -> tuple[str, dict[str, torch.Tensor]]:
        """The problem, and a tensor for each of its buffers."""
        if x.shape[-1:] != (self.in_features,) or x.dtype not in _TYPES:
            raise BadInput(
                f"x must be [..., {self.in_features}] of f16, bf16 or f32, not "
                f"{tuple(x.shape)} of {x.dtype}"
            )
        rows = x.detach().reshape(-1, self.in_features)
        rows = rows if self.order is None else rows[:, self.order]
        tensors = {
            "a": rows.contiguous(),
            "b": self.codes,
            "scale_b": self.scale_bits.view(torch.float32),
            "d": rows.new_empty(len(rows), self.out_features),
        }
        problem = (
            f"gemm --m {len(rows)} --n {self.out_features} --k {self.in_features}"
            f" --trans-b --type {_TYPES[x.dtype]} --scale-b 1x{self.group_size}"
        )
        if self.zeros is None:
            problem += " --type-b i4"
        else:
            problem += " --type-b u4 --zero-b"
            tensors["zero_b"] = self.zeros
        if self.bias is not None:
            is_half = self.bias.dtype in (torch.float16, torch.bfloat16)
            problem += " --bias"
            problem += f" --bias-type {_TYPES[self.bias.dtype]}" if is_half else ""
            tensors["bias"] = self.bias if is_half else self.bias.float()
        problem += f" --align {alignment_of(t.data_ptr() for t in tensors.values())}"
        return problem, tensors

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if x.requires_grad and torch.is_grad_enabled():
            raise BadInput("QuantizedLinear has no gradient; use torch.no_grad()")
        problem, tensors = self._describe(x)
        if self._packed and not self._packed.is_of(self._weights()):
            self._packed = None
        plan: Plan | PreparedPlan
        if self._packed and self._packed.problem == problem:
            plan = self._packed.plan
        else:
            plan = compile_once(problem, device_target(tensors["d"]))
        plan(*(tensors[buffer.name] for buffer in plan.buffers))
        return tensors["d"].reshape(*x.shape[:-1], self.out_features)
