"""gemcut.matmul, conv and attention on PyTorch's tensors, against PyTorch in f64."""

import io

import pytest
import torch
from torch import nn
from torch.nn import functional

import gemcut

ACTIVATIONS = {
    None: lambda x: x,
    "relu": functional.relu,
    "relu6": functional.relu6,
    "gelu": lambda x: functional.gelu(x, approximate="tanh"),
    "gelu-erf": functional.gelu,
    "swish": functional.silu,
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.compiler.reset()


def check(ours, reference, inputs, tolerance=2e-5):
    def run(function, leaves):
        result = function(*leaves)
        seed = torch.linspace(-1, 2, result.numel()).half().view(result.shape)
        return result, *torch.autograd.grad(result, leaves, seed.to(result.dtype))

    found = run(ours, [nn.Parameter(x) for x in inputs])
    exact = run(reference, [x.double().requires_grad_() for x in inputs])
    for x, y in zip(found, exact, strict=True):
        bound = tolerance * float(y.detach().abs().max())
        torch.testing.assert_close(x.double(), y, rtol=0, atol=bound)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_matmul_has_gradients(activation):
    check(
        lambda a, b, c, d: gemcut.matmul(
            a, b, alpha=0.5, bias=c, residual=d, activation=activation
        ),
        lambda a, b, c, d: ACTIVATIONS[activation](0.5 * a @ b + c + d),
        [3 * torch.randn(x) for x in ((2, 5, 8), (8, 6), (6,), (5, 1))],
    )


def test_a_broadcast_operand_sums_its_gradients():
    inputs = [torch.randn(x).half() for x in ((1, 5, 8), (3, 8, 6))]
    check(gemcut.matmul, torch.matmul, inputs, tolerance=1e-3)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_conv_has_gradients(layout):
    x, w = (
        torch.randn(shape).contiguous(memory_format=layout)
        for shape in ((2, 4, 8, 7), (6, 2, 3, 3))
    )
    settings = {"stride": 2, "pad": 1, "pad_end": (0, 2), "groups": 2}
    check(
        lambda x, w, b: gemcut.conv(x, w, bias=b, activation="swish", **settings),
        lambda x, w, b: functional.silu(
            functional.conv2d(functional.pad(x, (1, 2, 1, 0)), w, b, 2, groups=2)
        ),
        [x, w, torch.randn(6)],
    )


def attend(q, k, v):
    return gemcut.attention(q, k, v, causal="top-left")


def attend_exactly(q, k, v):
    return functional.scaled_dot_product_attention(
        q, k, v, is_causal=True, enable_gqa=True
    )


def heads():
    return [torch.randn(1, 20, n, 32).half().transpose(1, 2) for n in (4, 2, 2)]


def test_attention_has_gradients_but_of_a_bias():
    check(attend, attend_exactly, heads(), tolerance=4e-3)
    bias = torch.zeros(20, 20, requires_grad=True)
    with pytest.raises(gemcut.BadInput, match="no gradient of a bias"):
        gemcut.attention(*heads(), bias=bias).sum().backward()


def layer(x, w, b):
    image = gemcut.conv(x, w, pad=1, activation="relu")
    return gemcut.matmul(image.flatten(2).mT, b, activation="gelu") + 1


def layer_exactly(x, w, b):
    image = functional.conv2d(x, w, padding=1).relu()
    return functional.gelu(image.flatten(2).mT @ b, approximate="tanh") + 1


def layer_inputs():
    return [torch.randn(x) for x in ((2, 3, 4, 4), (8, 3, 3, 3), (8, 5))]


@pytest.mark.parametrize("backend", ["eager", "gemcut"])
def test_they_are_traced_whole(backend):
    def compiled(function):
        return torch.compile(function, backend=backend, fullgraph=True)

    check(compiled(layer), layer_exactly, layer_inputs())
    check(compiled(attend), attend_exactly, heads(), tolerance=4e-3)


def test_their_traced_results_are_laid_out_as_the_real_ones():
    x, w, b = layer_inputs()
    settings = 1.0, None, "f16", False, None
    window = [1, 1], [1, 1], [0, 0], [0, 0], 1
    for op, arguments in (
        ("matmul", (x[0], torch.randn(4, 2), None, None, *settings)),
        ("conv", (x, w, None, None, *window, *settings)),
        (
            "conv",
            (
                x.contiguous(memory_format=torch.channels_last),
                w,
                None,
                None,
                *window,
                *settings,
            ),
        ),
        ("attention", (*heads(), *[None] * 9)),
    ):
        torch.library.opcheck(
            getattr(torch.ops.gemcut, op).default,
            arguments,
            test_utils=("test_schema", "test_faketensor"),
        )


def test_an_exported_program_is_saved_and_takes_any_batch():
    class Model(nn.Module):
        def __init__(self, w, b):
            super().__init__()
            self.w, self.b = nn.Parameter(w), nn.Parameter(b)

        def forward(self, x):
            return layer(x, self.w, self.b)

    x, w, b = layer_inputs()
    shapes = ({0: torch.export.Dim("batch")},)
    file = io.BytesIO()
    torch.export.save(
        torch.export.export(Model(w, b), (x,), dynamic_shapes=shapes), file
    )
    program, x = torch.export.load(file), torch.randn(3, 3, 4, 4)
    assert "gemcut.conv" in str(program.graph)
    torch.testing.assert_close(
        program.module()(x), layer_exactly(x, w, b), rtol=0, atol=1e-4
    )
