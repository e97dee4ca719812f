"""The GPU paths, against the model of the CUDA driver and the simulated HIP."""

import contextlib
import ctypes
import gc
import os
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_void_p
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from torch import nn

import gemcut
from gemcut._dlpack import Place
from gemcut._library import CUDA, HIP
from gemcut.torch import _devices, _plans, record_reports
from helpers import compile_afresh, integers


class Driver:
    """What a framework does for itself: one device, one stream and memory."""

    def __init__(self, is_hip):
        self.is_hip = is_hip
        variable = "GEMCUT_HIP_LIBRARY" if is_hip else "GEMCUT_CUDA_LIBRARY"
        if not os.path.exists(os.environ[variable]):
            pytest.skip(f"{os.environ[variable]} is not built")
        self.library = ctypes.CDLL(os.environ[variable])
        # HIP's second GPU is of another chip, so a wrong ordinal shows.
        self.dlpack_device = (10, 1) if is_hip else (2, 0)
        if is_hip:
            self.call("hipSetDevice", 1)
        else:
            self.call("cuCtxSetCurrent", self.create("cuDevicePrimaryCtxRetain", 0))
        self.stream = self.create("hipStreamCreateWithFlags cuStreamCreate", 1)

    def call(self, names, *arguments):
        name = names.split()[0 if self.is_hip else -1]
        assert getattr(self.library, name)(*arguments) == 0, name

    def create(self, names, *arguments):
        handle = c_void_p()
        self.call(names, byref(handle), *arguments)
        return handle

    def allocate(self, size):
        return self.create("hipMalloc cuMemAlloc_v2", c_size_t(size))

    def copy(self, names, to, source, size):
        self.call(names, to, source, c_size_t(size), self.stream)
        self.call("hipStreamSynchronize cuStreamSynchronize", self.stream)

    def capture(self, work):
        """Returns what `work` does, and a function that replays it."""
        graph, relaxed = c_void_p(), 2
        self.call("hipStreamBeginCapture cuStreamBeginCapture_v2", self.stream, relaxed)
        result = work()
        self.call("hipStreamEndCapture cuStreamEndCapture", self.stream, byref(graph))
        names = "hipGraphInstantiateWithFlags cuGraphInstantiateWithFlags"
        instance = self.create(names, graph, c_size_t(0))
        return result, lambda: self.call(
            "hipGraphLaunch cuGraphLaunch", instance, self.stream
        )


class GpuArray:
    """A DLPack producer. NumPy describes its memory, and never touches it."""

    def __init__(self, driver, values):
        self.driver, self.values, self.streams = driver, values, []
        self.address = driver.allocate(values.nbytes)
        self.__array_interface__ = values.__array_interface__ | {
            "data": (self.address.value, False)
        }
        names = "hipMemcpyHtoDAsync cuMemcpyHtoDAsync_v2"
        driver.copy(names, self.address, c_void_p(values.ctypes.data), values.nbytes)

    def __dlpack_device__(self):
        return self.driver.dlpack_device

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        return np.asarray(self).__dlpack__()

    def read(self):
        values, names = (
            np.empty_like(self.values),
            "hipMemcpyDtoHAsync cuMemcpyDtoHAsync_v2",
        )
        self.driver.copy(
            names, c_void_p(values.ctypes.data), self.address, values.nbytes
        )
        return values


@pytest.fixture(params=["cuda", "hip"])
def driver(request):
    return Driver(request.param == "hip")


def test_matmul_runs_on_the_given_stream_and_device_from_any_thread(driver):
    a, b = integers(40, 64), integers(64, 24)
    x, y, out = (GpuArray(driver, v) for v in (a, b, np.zeros((40, 24), np.float16)))
    with ThreadPoolExecutor(1) as fresh:
        fresh.submit(gemcut.matmul, x, y, out=out, stream=driver.stream.value).result()
    assert_array_equal(out.read(), a @ b)
    assert x.streams == out.streams == [driver.stream.value]


def test_a_plan_with_a_workspace_is_captured(driver):
    target = "gfx1100" if driver.is_hip else "sm_90"
    plan = gemcut.compile("gemm --m 16 --n 16 --k 512", target=target, split_k=2)
    a, b = integers(16, 512), integers(512, 16)
    tensors = [GpuArray(driver, v) for v in (a, b, np.zeros((16, 16), np.float16))]
    with pytest.raises(gemcut.BadInput, match="pass workspace"):
        plan(*tensors, stream=driver.stream.value)
    workspace = GpuArray(driver, np.zeros(plan.workspace_bytes, np.uint8))
    _, replay = driver.capture(
        lambda: plan(*tensors, stream=driver.stream.value, workspace=workspace)
    )
    assert not tensors[2].read().any()
    replay()
    assert_array_equal(tensors[2].read(), a @ b)


def test_a_plan_brings_its_constants_to_the_device(driver):
    function = """
        func.func @shift(%x: tensor<3xf16>) -> tensor<3xf16> {
          %by = arith.constant dense<[1.0, 20.0, 300.0]> : tensor<3xf16>
          %y = arith.addf %x, %by : tensor<3xf16>
          return %y : tensor<3xf16>
        }"""
    plan = gemcut.compile(function, target="gfx1100" if driver.is_hip else "sm_90")
    x, y = (GpuArray(driver, np.full(3, 2, np.float16)) for _ in range(2))
    plan(x, y, stream=driver.stream.value)
    assert_array_equal(y.read(), [3, 22, 302])


def test_mistakes_about_devices_are_named(driver):
    on_gpu, on_host = GpuArray(driver, integers(4, 4)), integers(4, 4)
    with pytest.raises(gemcut.BadInput, match="device ., but b is on the host"):
        gemcut.matmul(on_gpu, on_host)
    with pytest.raises(gemcut.BadInput, match="pass out"):
        gemcut.matmul(on_gpu, on_gpu)
    assert on_gpu.streams[-1] == (0 if driver.is_hip else 1), "DLPack's default stream"
    with pytest.raises(gemcut.NoDevice, match="gfx942"):
        gemcut.matmul(on_gpu, on_gpu, out=GpuArray(driver, on_host), target="gfx942")


def test_rocm_builds_of_pytorch_use_hip(monkeypatch):
    assert _devices.place_of(torch.device("cuda:3")) == Place(CUDA, 3)
    monkeypatch.setattr(torch.version, "hip", "6.4")
    assert _devices.place_of(torch.device("cuda:1")) == Place(HIP, 1)
    assert _devices.place_of(torch.device("cuda:1")).target == "gfx1100"


def empty_strided(shape, strides, dtype, device=None):
    """The CUDA model's memory is the host's, so CPU tensors can pose as a GPU's."""
    size = int(dtype.itemsize * (1 + np.dot(np.subtract(shape, 1), strides)))
    memory = (ctypes.c_char * size).from_address(Driver(False).allocate(size).value)
    return torch.frombuffer(memory, dtype=dtype).zero_().as_strided(shape, strides)


def moved(tensor):
    return empty_strided(tensor.shape, tensor.stride(), tensor.dtype).copy_(tensor)


def test_matmul_takes_its_stream_and_memory_from_pytorch(monkeypatch):
    driver, allocations = Driver(is_hip=False), []

    def allocate(*arguments, dtype, device):
        allocations.append((dtype, device))
        return empty_strided(*arguments, dtype)

    def export(tensor, stream, max_version, real=torch.Tensor.__dlpack__):
        assert stream == -1, "no wait is needed on the current stream"
        return real(tensor, max_version=max_version)

    stream = SimpleNamespace(cuda_stream=driver.stream.value)
    monkeypatch.setattr(torch, "empty_strided", allocate)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda ordinal: stream)
    monkeypatch.setattr(torch.Tensor, "__dlpack_device__", lambda _: (2, 0))
    monkeypatch.setattr(torch.Tensor, "__dlpack__", export)
    # So long a sum is split, which takes a workspace.
    a, b = (moved(torch.from_numpy(integers(*s))) for s in ((1, 2**18), (2**18, 1)))
    # The capture fails if a launch goes to any other stream.
    d, replay = driver.capture(lambda: gemcut.matmul(a, b))
    replay()
    assert torch.equal(d, (a.double() @ b.double()).half())
    assert allocations == [(torch.float16, "cuda:0"), (torch.uint8, "cuda:0")]


def test_tensors_need_not_be_on_pytorchs_current_gpu(monkeypatch):
    driver, current = Driver(is_hip=False), [1]

    @contextlib.contextmanager
    def device_of(tensor):
        current.append(0)
        yield
        current.pop()

    def export(tensor, stream, max_version, real=torch.Tensor.__dlpack__):
        if current[-1] != 0:
            raise BufferError("PyTorch exports only from its current GPU")
        return real(tensor, max_version=max_version)

    monkeypatch.setattr(torch.cuda, "device_of", device_of)
    monkeypatch.setattr(torch.Tensor, "__dlpack_device__", lambda _: (2, 0))
    monkeypatch.setattr(torch.Tensor, "__dlpack__", export)
    a, b, d = (moved(torch.from_numpy(integers(16, 16, seed=i))) for i in range(3))
    gemcut.matmul(a, b, out=d, stream=driver.stream.value)
    assert torch.equal(d, a @ b)
    plan = gemcut.compile("gemm --m 16 --n 16 --k 16", target=gemcut.device_target(a))
    plan(b, a, d, stream=driver.stream.value)
    assert torch.equal(d, b @ a) and current == [1]


def test_the_backend_is_captured_on_pytorchs_current_stream(monkeypatch):
    driver, asked = Driver(is_hip=False), []

    def current_stream(ordinal):
        asked.append(ordinal)
        return driver.stream.value

    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.Conv2d(32, 16, 1), nn.GELU()),
    )
    model = model.eval().to(torch.float16, memory_format=torch.channels_last)
    for tensor in model.state_dict(keep_vars=True).values():
        tensor.data = moved(tensor.data) if tensor.dim() else tensor.data
    x = moved(torch.randn(2, 6, 6, 16).half().permute(0, 3, 1, 2))

    monkeypatch.setattr(_devices, "place_of", lambda _: Place(CUDA, 0))
    monkeypatch.setattr(
        torch._C, "_cuda_getCurrentRawStream", current_stream, raising=False
    )
    monkeypatch.setattr("gemcut.torch._launcher.empty_strided", empty_strided)
    monkeypatch.setattr(_devices, "is_capturing", lambda: True)
    compiled = compile_afresh(model)
    with torch.no_grad(), record_reports() as reports:
        compiled(x)
        y, replay = driver.capture(lambda: compiled(x))
        assert not y.any() and asked == [0] * 4
        # A replay sees new inputs and new statistics: nothing was folded.
        x.neg_()
        model[1].running_var.fill_(0.25)
        replay()
        torch.testing.assert_close(y, model(x), rtol=0, atol=2e-3)
    assert [taken.plan.target for taken in reports[0].taken] == ["sm_90"] * 2


def test_constants_are_prepared_once_for_every_size(driver):
    source = """!a = tensor<?x64xf16>
      !d = tensor<?x16xf16>
      func.func @f(%a: !a, %b: tensor<64x16xf32> {gemcut.constant}) -> !d {
        %w = arith.truncf %b : tensor<64x16xf32> to tensor<64x16xf16>
        %d = gemcut.gemm %a, %w : !a, tensor<64x16xf16> -> !d
        return %d : !d
      }"""
    target, stream = "gfx1100" if driver.is_hip else "sm_90", driver.stream.value
    plan = gemcut.compile(source, target=target, max_workspace=0)
    b = integers(64, 16, dtype=np.float32)
    memory = GpuArray(driver, np.zeros(plan.prepared_bytes, np.uint8))
    prepared = plan.prepare(GpuArray(driver, b), prepared=memory, stream=stream)
    for rows in 3, 40:
        a, d = integers(rows, 64), GpuArray(driver, np.zeros((rows, 16), np.float16))
        prepared.with_sizes(rows)(GpuArray(driver, a), d, stream=stream)
        assert_array_equal(d.read(), a @ b)


@pytest.mark.parametrize("is_captured", [False, True])
def test_kernels_go_with_their_graph_unless_they_were_captured(
    is_captured, monkeypatch
):
    driver, waits = Driver(is_hip=False), []
    monkeypatch.setattr(_devices, "place_of", lambda _: Place(CUDA, 0))
    monkeypatch.setattr(_devices, "current_stream", lambda _: driver.stream.value)
    monkeypatch.setattr(_devices, "synchronize", waits.append)
    monkeypatch.setattr(_devices, "is_capturing", lambda: is_captured)
    monkeypatch.setattr("gemcut.torch._launcher.empty_strided", empty_strided)
    monkeypatch.setattr(_plans, "captured", set())
    torch.compiler.reset()
    gc.collect()
    monkeypatch.setattr(_plans, "_unused", [])

    x = moved(torch.ones(24, 24).half())
    assert compile_afresh(lambda x: x @ x)(x)[0, 0] == 24
    torch.compiler.reset()
    gc.collect()
    monkeypatch.setattr(_devices, "is_capturing", lambda: False)
    _plans.unload_unused()
    assert waits == ([] if is_captured else [Place(CUDA, 0)])
