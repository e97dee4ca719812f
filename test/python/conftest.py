import os
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("GEMCUT_BUILD", Path(__file__).parents[2] / "build"))

# Each driver is opened once for the process, so this precedes every test.
os.environ["GEMCUT_CUDA_LIBRARY"] = str(BUILD / "test/cuda/libcuda.so")
os.environ["GEMCUT_HIP_LIBRARY"] = str(BUILD / "test/hip/rocm6/lib/libamdhip64.so.6")


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    os.environ["GEMCUT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def idle_gpu(monkeypatch):
    """The backend asks PyTorch before it unloads what a test left on a mock GPU."""
    monkeypatch.setattr("gemcut.torch._devices.is_capturing", lambda: False)
    monkeypatch.setattr("gemcut.torch._devices.synchronize", lambda _: None)


@pytest.fixture
def interpreted_rest(monkeypatch):
    """Runs Inductor's graphs op by op. Its compiler takes ten seconds for each."""
    from torch._inductor.fx_passes.post_grad import view_to_reshape
    from torch._inductor.output_code import MockFXGraphCacheOutput

    def interpret(module, *_, **__):
        view_to_reshape(module)
        module.recompile()
        return MockFXGraphCacheOutput(lambda inputs: module(*inputs))

    monkeypatch.setattr("torch._inductor.compile_fx.compile_fx_inner", interpret)
