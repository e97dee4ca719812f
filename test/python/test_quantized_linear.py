"""QuantizedLinear on what each format's own packer writes, against PyTorch in f64."""

import copy
import importlib.metadata
import runpy
import sys
from unittest import mock

import pytest
import torch

import gemcut
from gemcut.torch import QuantizedLinear

N, K, GROUP = 64, 256, 64


def load(package, path, *absent):
    """One file of a package, without the rest or what only that needs."""
    file = importlib.metadata.distribution(package).locate_file(path)
    stand_in = mock.MagicMock()
    stand_in.try_import.return_value = None, ""
    stand_in.get_best_device.return_value = "cpu"
    stand_in.pytorch_utils.Conv1D = type("Conv1D", (), {})
    with mock.patch.dict(sys.modules, dict.fromkeys(absent, stand_in)):
        return runpy.run_path(str(file))


class Weights:
    """A linear layer whose weights lie on the grid of their codes."""

    def __init__(self, symmetric=False, reordered=False, group=GROUP):
        torch.manual_seed(0)
        self.codes = torch.randint(0, 16, (N, K))
        self.scales = (torch.rand(N, K // group) + 0.5).half()
        # GPTQ's packer cannot store a zero point of 0.
        self.zeros = torch.randint(1, 16, self.scales.shape)
        if symmetric:
            self.zeros.fill_(8)
        self.groups = (torch.randperm(K) if reordered else torch.arange(K)) // group
        centred = self.codes - self.zeros[:, self.groups]
        self.exact = centred * self.scales.double()[:, self.groups]
        self.linear = torch.nn.Linear(K, N, dtype=torch.float16)
        self.linear.weight.data = self.exact.half()

    def check(self, layer, dtype=torch.float16):
        x = torch.randn(2, 5, K).to(dtype)
        found = layer(x)
        exact = x.double() @ self.exact.T + layer.bias.double()
        assert found.dtype == dtype
        bound = 2 * torch.finfo(dtype).eps * float(exact.abs().max())
        torch.testing.assert_close(found.double(), exact, rtol=0, atol=bound)


def pack_gptq(weights, group=GROUP):
    path = "auto_gptq/nn_modules/qlinear/qlinear_cuda.py"
    packer = load("auto-gptq", path, "transformers")["QuantLinear"]
    packed = packer(4, group, K, N, bias=True)
    packed.pack(
        weights.linear, weights.scales, weights.zeros.half(), weights.groups.int()
    )
    return packed.state_dict()


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("reordered", [False, True])
def test_gptq(symmetric, reordered):
    weights = Weights(symmetric, reordered)
    layer = QuantizedLinear.from_gptq(pack_gptq(weights), GROUP)
    assert (layer.zeros is None, layer.order is None) == (symmetric, not reordered)
    weights.check(layer)


def test_gptq_with_one_scale_for_each_feature():
    weights = Weights(group=K)
    weights.check(QuantizedLinear.from_gptq(pack_gptq(weights, -1), -1))


def test_gptq_v2_stores_zero_points_as_they_are():
    state = pack_gptq(Weights())
    old = QuantizedLinear.from_gptq(state, GROUP)
    new = QuantizedLinear.from_gptq(state, GROUP, "gptq_v2")
    assert torch.equal(new.zeros + 1, old.zeros)


def test_awq():
    weights = Weights()
    absent = [f"awq.utils.{name}" for name in ("module", "utils", "packing_utils")]
    absent.append("awq.modules.triton.gemm")
    packer = load("autoawq", "awq/modules/linear/gemm.py", *absent)["WQLinear_GEMM"]
    packed = packer.from_linear(
        weights.linear, 4, GROUP, scales=weights.scales.T, zeros=weights.zeros.T
    )
    weights.check(QuantizedLinear.from_awq(packed.state_dict(), GROUP))


@pytest.mark.parametrize("symmetric", [False, True])
def test_compressed_tensors(symmetric):
    weights = Weights(symmetric)
    path = "compressed_tensors/compressors/pack_quantized/helpers.py"
    pack = load("compressed-tensors", path)["pack_to_int32"]
    state = {
        "weight_packed": pack((weights.codes - 8).to(torch.int8), 4),
        "weight_scale": weights.scales,
        "weight_shape": torch.tensor([N, K]),
        "bias": weights.linear.bias,
    }
    if not symmetric:
        zeros = (weights.zeros - 8).to(torch.int8)
        state["weight_zero_point"] = pack(zeros, 4, packed_dim=0)
    weights.check(QuantizedLinear.from_compressed_tensors(state, GROUP))


def test_a_cast_of_the_model_keeps_the_scales():
    weights = Weights(symmetric=True)
    layer = QuantizedLinear.from_gptq(pack_gptq(weights), GROUP).bfloat16()
    weights.check(layer, torch.bfloat16)
    assert torch.equal(layer.scale_bits.view(torch.float32), weights.scales.float())


def test_prepared_weights_follow_their_changes():
    weights = Weights(symmetric=True)
    layer = QuantizedLinear.from_gptq(pack_gptq(weights), GROUP)
    original = copy.deepcopy(layer.state_dict())
    x = torch.randn(2, 5, K).half()
    layer.prepare(x)
    weights.check(layer)
    weights.check(layer, torch.bfloat16)
    weights.check(copy.deepcopy(layer))
    layer.codes.zero_()
    assert torch.equal(layer(x), layer.bias.expand(2, 5, N))
    layer.prepare(x)
    layer.load_state_dict(original)
    weights.check(layer)


def test_it_runs_in_a_compiled_model_and_on_no_rows():
    layer = QuantizedLinear.from_gptq(pack_gptq(Weights()), GROUP)
    model = torch.nn.Sequential(layer, torch.nn.ReLU())
    x = torch.randn(3, K).half()
    assert torch.equal(torch.compile(model, backend="gemcut")(x), model(x))
    assert layer(x[:0]).shape == (0, N)


def test_mistakes_are_named():
    state = pack_gptq(Weights())
    for changes, group, message in [
        ({}, 128, "check the group size"),
        ({"qweight": state["qweight"].repeat(2, 1)}, GROUP, "four bits"),
        ({"qzeros": state["qzeros"].float()}, GROUP, "qzeros must hold int32"),
        ({"g_idx": torch.zeros(K)}, GROUP, "each group 64 inputs"),
    ]:
        with pytest.raises(gemcut.BadInput, match=message):
            QuantizedLinear.from_gptq(state | changes, group)
    with pytest.raises(gemcut.BadInput, match="no weight_packed"):
        QuantizedLinear.from_compressed_tensors(state, GROUP)
    layer = QuantizedLinear.from_gptq(state, GROUP)
    with pytest.raises(gemcut.BadInput, match=r"x must be \[\.\.\., 256\]"):
        layer(torch.zeros(2, 8).half())
    with pytest.raises(gemcut.BadInput, match="no gradient"):
        layer(torch.zeros(2, K, requires_grad=True))
