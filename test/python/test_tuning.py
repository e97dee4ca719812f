"""Schedules for single dispatches, and tuning tables."""

import pytest
import torch
from torch import nn

import gemcut
from gemcut._dlpack import Place
from gemcut._library import CUDA
from gemcut.torch import _devices, record_reports
from helpers import compile_afresh, integers

TWO_GEMMS = """!a = tensor<32x64xf16>
  !b = tensor<64x48xf16>
  !d = tensor<32x48xf16>
  func.func @f(%a: !a, %b: !b) -> tensor<64x32xf16> {
    %d = gemcut.gemm %a, %b : !a, !b -> !d
    %e = gemcut.gemm %b, %d transposed : !b, !d -> tensor<64x32xf16>
    return %e : tensor<64x32xf16>
  }"""
ODD_TILE = "tile=96x32x32"


class OnCudaModel:
    def __dlpack_device__(self):
        return 2, 0


def table_for(problem, folder):
    table = folder / "table.txt"
    table.write_text(f"gemcut-tuning 1\ngfx942\t{problem}\t{ODD_TILE}\t1\t2\t3\t-\t-\n")
    return table


def keys_in(table):
    return {line.split("\t")[-1] for line in table.read_text().splitlines()[2:]}


def plans_of(model, *inputs, **options):
    with torch.no_grad(), record_reports() as reports:
        compile_afresh(model, options={"dry_run": True, **options})(*inputs)
    return [taken.plan for taken in reports[0].taken]


def test_a_schedule_is_for_a_dispatch_by_number_name_or_key():
    first, second = gemcut.dispatches(TWO_GEMMS)
    assert [first] == gemcut.dispatches("gemm --m 32 --n 48 --k 64")
    for dispatch in 1, second.name, second.key:
        kernels = gemcut.compile(TWO_GEMMS, schedule={dispatch: ODD_TILE}).kernels
        assert [kernel.name for kernel in kernels] == [first.name, second.name]
        assert [ODD_TILE in kernel.schedule for kernel in kernels] == [False, True]
    with pytest.raises(gemcut.BadInput, match="the schedule is for dispatch '2'"):
        gemcut.compile(TWO_GEMMS, schedule={2: ODD_TILE})


def test_tune_adds_an_entry_for_each_dispatch(tmp_path):
    table = tmp_path / "table.txt"
    gemcut.tune(TWO_GEMMS, like=OnCudaModel(), table=table, candidates=2)
    assert keys_in(table) == {each.key for each in gemcut.dispatches(TWO_GEMMS)}
    with pytest.raises(gemcut.NoDevice, match="needs a GPU"):
        gemcut.tune(TWO_GEMMS, like=integers(1), table=table)
    with pytest.raises(gemcut.BadInput, match="candidates must be"):
        gemcut.tune(TWO_GEMMS, like=OnCudaModel(), table=table, candidates=0)


def test_compile_takes_a_table_or_the_environments(tmp_path, monkeypatch):
    table = table_for("gemm --m 32 --n 48 --k 64", tmp_path)
    assert ODD_TILE in gemcut.compile(TWO_GEMMS, table=table).kernels[0].schedule
    monkeypatch.setenv("GEMCUT_TUNING_TABLE", str(table))
    assert ODD_TILE in gemcut.compile(TWO_GEMMS).kernels[0].schedule
    assert ODD_TILE not in gemcut.compile(TWO_GEMMS, table="").kernels[0].schedule


CONV = "conv --n 2 --c 16 --k 32 --input 9x9 --filter 3x3 --pad 1"
FUSED = " --bias --activation relu"


@pytest.mark.parametrize(
    ("problem", "layers", "shape"),
    [
        (
            "gemm --m 24 --n 32 --k 16 --trans-b",
            [nn.Linear(16, 32, False)],
            (2, 12, 16),
        ),
        (
            "gemm --m 24 --n 32 --k 16 --trans-b --bias --activation gelu",
            [nn.Linear(16, 32), nn.GELU("tanh")],
            (24, 16),
        ),
        (
            CONV + FUSED,
            [nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU()],
            (2, 16, 9, 9),
        ),
        (
            "conv --n 1 --c 16 --k 32 --input 8x8 --filter 1x1 --stride 2",
            [nn.Conv2d(16, 32, 1, 2, bias=False)],
            (1, 16, 8, 8),
        ),
    ],
)
def test_the_backend_meets_a_command_lines_entry(problem, layers, shape, tmp_path):
    model, x = nn.Sequential(*layers).eval().half(), torch.zeros(shape).half()
    if x.dim() == 4:
        model, x = (y.to(memory_format=torch.channels_last) for y in (model, x))
    (plan,) = plans_of(model, x, table=table_for(problem, tmp_path))
    assert ODD_TILE in plan.kernels[0].schedule
    assert plan.kernels[0].name.startswith(("gemm_nt_f16_m24", "conv_fwd_f16"))


def test_the_backend_tunes_what_it_compiles(tmp_path, monkeypatch):
    monkeypatch.setattr(_devices, "place_of", lambda _: Place(CUDA, 0))
    table = tmp_path / "new/table.txt"
    a, b = torch.zeros(32, 64).half(), torch.zeros(64, 48).half()
    assert len(plans_of(torch.mm, a, b, table=table, tune=2)) == 1
    assert keys_in(table) == {gemcut.dispatches(TWO_GEMMS)[0].key}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tune": 2}, "tune needs a table"),
        ({"tune": "all"}, "tune must be a number"),
        ({"table": "missing.txt"}, "cannot read missing.txt"),
    ],
)
def test_the_backend_refuses_wrong_options(options, message):
    with pytest.raises(Exception, match=message):
        plans_of(torch.mm, torch.zeros(4, 4), torch.zeros(4, 4), **options)


@pytest.mark.parametrize(
    ("mode", "tunes"), [("reduce-overhead", 0), ("max-autotune", 1)]
)
def test_max_autotune_keeps_a_table_in_the_cache(mode, tunes, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(_devices, "place_of", lambda _: Place(CUDA, 0))
    monkeypatch.setattr("gemcut.torch._backend._is_on_gpu", lambda *_: True)
    monkeypatch.setattr("gemcut.torch._backend.has_triton", lambda: False)
    monkeypatch.setattr("gemcut.torch._backend._AUTOTUNED_CANDIDATES", 2)
    # The mock GPU cannot read the host's tensors.
    monkeypatch.setattr("gemcut.torch._launcher.Launcher.__call__", lambda *_: [b])
    a, b = torch.zeros(32, 64).half(), torch.zeros(64, 48).half()
    compile_afresh(torch.mm, mode=mode)(a, b)
    tables = list(tmp_path.glob("gemcut-tuning.txt"))
    assert [keys_in(x) for x in tables] == [
        {gemcut.dispatches(TWO_GEMMS)[0].key}
    ] * tunes
