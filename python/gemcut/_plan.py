"""Compiles problems to plans, and runs those."""

import functools
import json
import re
import struct
import weakref
from collections.abc import Callable, Mapping, Sequence
from ctypes import c_void_p
from dataclasses import dataclass
from typing import Any

from ._buffers import Buffer, check_fit, read_buffer, type_of
from ._dlpack import HOST, Borrowed, Place, SupportsDLPack, place_of
from ._errors import BadInput, NoDevice
from ._library import CUDA, HIP, SIMULATED_TARGET, check, create, library
from ._problem import FilePath, Schedule, Source, handles_for, path_of
from ._site import Site
from ._types import integers, packed_strides

_INPUTS = "input", "constant"

# Takes an address for each of a plan's buffers, and a stream.
Launcher = Callable[[Sequence[int], int], None]


@dataclass(frozen=True)
class _Module:
    """A plan at one place. Addresses are not checked."""

    handle: c_void_p
    prepare: Launcher
    launch: Launcher


@dataclass(frozen=True)
class Kernel:
    name: str
    schedule: str


class Plan:
    """Kernels for one problem and one target, as `gemcut.compile` gives them."""

    def __init__(self, handle: c_void_p) -> None:
        self._handle = handle
        weakref.finalize(self, library().gemcutPlanDestroy, handle).atexit = False
        self._modules: dict[Place, _Module] = {}
        # With sizes, it shares the modules of the dynamic plan that it came from.
        self._origin: Plan | None = None
        self._sizes = b""

        fields = json.loads(library().gemcutPlanJson(handle))
        self.target: str = fields["target"]
        self._formulas: dict[str, Any] = fields.get("dynamic", {})
        self.kernels: tuple[Kernel, ...] = tuple(
            Kernel(launch["kernel"], launch["schedule"])
            for launch in fields["launches"]
        )
        every = [read_buffer(buffer) for buffer in fields["buffers"]]
        self._buffer_count = len(every)
        self.buffers: tuple[Buffer, ...] = tuple(
            buffer for buffer in every if buffer.role not in ("prepared", "workspace")
        )
        self.prepared_bytes: int = sum(b.bytes for b in every if b.role == "prepared")
        self.workspace_bytes: int = sum(b.bytes for b in every if b.role == "workspace")
        self._constants = [b for b in self.buffers if b.role == "constant"]

    def __repr__(self) -> str:
        names = ", ".join(buffer.name for buffer in self.buffers)
        return f"<gemcut.Plan ({names}) for {self.target}>"

    def with_sizes(self, *sizes: int) -> "Plan":
        """The plan at a size for each `?` of its function. Nothing is compiled."""
        try:
            packed = struct.pack(f"{len(sizes)}q", *sizes)
        except struct.error:
            raise BadInput(f"sizes must be whole numbers, not {sizes!r}") from None
        resolve = library().gemcutPlanWithSizes
        sized = Plan(create(resolve, self._handle, packed, len(sizes)))
        sized._origin, sized._sizes = self._origin or self, self._sizes or packed
        return sized

    def save(self, folder: FilePath) -> None:
        """Writes `plan.json` and its files, as `gemcut compile -o` does."""
        check(library().gemcutPlanSave(self._handle, path_of(folder, "the folder")))

    def __call__(
        self,
        *tensors: SupportsDLPack,
        stream: int | None = None,
        workspace: SupportsDLPack | None = None,
        **named: SupportsDLPack,
    ) -> None:
        """Runs on a tensor for each of `buffers`, given in order or by name.

        A tensor has its buffer's shape and strides, is a view of that which only
        splits or only joins dimensions, or is the flat storage. Constants are
        prepared anew at each call, which `prepare` avoids.
        """
        operands = _by_name(self.buffers, tensors, named)
        constants = {b.name: operands.pop(b.name) for b in self._constants}
        if constants:
            prepared = self.prepare(stream=stream, prepared=None, **constants)
            return prepared(stream=stream, workspace=workspace, **operands)
        self._call(operands, stream, workspace)

    def run(self, *tensors: SupportsDLPack, **named: SupportsDLPack) -> dict[str, Any]:
        """Allocates the outputs, and gives them by name.

        It takes the other `buffers`, in order or by name, and any dynamic sizes from
        their shapes.
        """
        given = _by_name(
            [b for b in self.buffers if b.role != "output"], tensors, named
        )
        site = Site(given, None)
        plan = self.with_sizes(*self._sizes_of(site, given)) if self._formulas else self
        outputs = {
            b.name: site.allocate(type_of(b), b.name)
            for b in plan.buffers
            if b.role == "output"
        }
        plan(stream=None, workspace=None, **given, **outputs)
        return outputs

    def _sizes_of(self, site: Site, tensors: Mapping[str, SupportsDLPack]) -> list[int]:
        sizes = []
        shapes = (buffer["shape"] for buffer in self._formulas["buffers"])
        for (name, tensor), formulas in zip(tensors.items(), shapes, strict=False):
            shape = site.borrow_input(tensor, name).type.shape
            if len(shape) != len(formulas):
                raise BadInput(
                    f"{name} must have rank {len(formulas)}, not {len(shape)}"
                )
            pairs = zip(integers(shape), formulas, strict=True)
            sizes += [size for size, formula in pairs if not formula.isdigit()]
        # A size that can have only one value is a number in the shapes.
        for number, hint in enumerate(self._formulas["hints"]):
            if f"s{number} == {hint}" in self._formulas["requirements"]:
                sizes.insert(number, hint)
        return sizes

    def prepare(
        self,
        *constants: SupportsDLPack,
        stream: int | None = None,
        prepared: SupportsDLPack | None = None,
        **named: SupportsDLPack,
    ) -> "PreparedPlan":
        """Packs the tensors of the constant buffers, given in order or by name.

        `prepared` is memory of `prepared_bytes`, which is otherwise allocated.
        """
        tensors = _by_name(self._constants, constants, named)
        site = Site(
            tensors | ({} if prepared is None else {"prepared": prepared}), stream
        )
        borrowed = {b.name: _borrow(site, tensors[b.name], b) for b in self._constants}
        kept = {
            buffer.name: tensors[buffer.name]
            for number, buffer in enumerate(self.buffers)
            if buffer.name in tensors
            and library().gemcutPlanLaunchesNeedBuffer(self._handle, number)
        }
        if self.prepared_bytes:
            if prepared is None:
                prepared = site.allocate_bytes(self.prepared_bytes, "prepared")
            memory = site.borrow(prepared, "prepared")
            _check_room(memory, self.prepared_bytes)
            _check_writable(memory, list(borrowed.values()))
            addresses = [
                borrowed[b.name].address if b.name in borrowed else 0
                for b in self.buffers
            ]
            self._module(site.place).prepare([*addresses, memory.address], site.stream)
            kept["prepared"] = prepared
        return PreparedPlan(self, kept)

    def _call(
        self,
        tensors: Mapping[str, SupportsDLPack],
        stream: int | None,
        workspace: SupportsDLPack | None,
    ) -> None:
        """`tensors` lack the constants that only the preparation reads."""
        if self._formulas:
            raise BadInput("the plan has dynamic sizes; give them to with_sizes first")
        extra = {} if workspace is None else {"workspace": workspace}
        site = Site({**tensors, **extra}, stream)
        operands = [
            _borrow(site, tensors[b.name], b) if b.name in tensors else None
            for b in self.buffers
        ]
        if self.prepared_bytes:
            operands.append(site.borrow(tensors["prepared"], "prepared"))
        elif self._constants:
            operands.append(None)
        scratch = None if workspace is None else site.borrow(workspace, "workspace")
        self._run(site, operands, scratch)

    def _run(
        self,
        site: Site,
        operands: Sequence[Borrowed | None],
        workspace: Borrowed | None,
    ) -> None:
        launch = self._launcher(site.place)
        written = [
            operand
            for operand, buffer in zip(operands, self.buffers, strict=False)
            if operand and buffer.role not in _INPUTS
        ]
        if self.workspace_bytes:
            workspace = workspace or site.borrow(
                site.allocate_bytes(self.workspace_bytes, "workspace"), "workspace"
            )
            _check_room(workspace, self.workspace_bytes)
            operands, written = [*operands, workspace], [*written, workspace]
        for operand in written:
            _check_writable(operand, [each for each in operands if each])
        launch([operand.address if operand else 0 for operand in operands], site.stream)
        for operand in written:
            operand.note_write()

    def _launcher(self, place: Place) -> Launcher:
        return self._module(place).launch

    def _module(self, place: Place) -> _Module:
        """Loads the plan at `place`, unless it is there."""
        if place not in self._modules:
            self._modules.setdefault(place, self._load(place))
        return self._modules[place]

    def _load(self, place: Place) -> _Module:
        platform = CUDA if self.target.startswith("sm_") else HIP
        if (place.platform or HIP) != platform:
            why = ", whose simulator runs AMD targets" if place == HOST else ""
            raise NoDevice(f"a plan for {self.target} cannot run on {place}{why}")
        c, count, handle = library(), self._buffer_count, self._handle
        operands = len(self.buffers) + bool(self._constants)

        def caller(function: Any, given: int, *first: object) -> Launcher:
            pack = struct.Struct(f"{given}P{8 * (count - given)}x").pack
            if place == HOST:
                return lambda at, _: check(function(*first, pack(*at), count))
            return lambda at, stream: check(function(*first, pack(*at), count, stream))

        everything = operands + bool(self.workspace_bytes)
        if place == HOST:
            prepare = caller(c.gemcutSimulatePreparation, operands, handle)
            return _Module(
                handle, prepare, caller(c.gemcutSimulate, everything, handle)
            )
        if self._origin:
            shared = self._origin._module(place)
            sizes = self._sizes, len(self._sizes) // 8
            launch = caller(c.gemcutModuleLaunchAt, everything, shared.handle, *sizes)
            return _Module(shared.handle, shared.prepare, launch)
        # It outlives the plan, because a captured graph may still hold it.
        module = create(c.gemcutModuleLoadOn, handle, place.ordinal)
        return _Module(
            module,
            caller(c.gemcutModulePrepare, operands, module),
            caller(c.gemcutModuleLaunch, everything, module),
        )


class PreparedPlan:
    """A plan with its constants, as `Plan.prepare` gives it."""

    def __init__(self, plan: Plan, kept: Mapping[str, SupportsDLPack]) -> None:
        self._plan, self._kept = plan, kept
        self.buffers: tuple[Buffer, ...] = tuple(
            buffer for buffer in plan.buffers if buffer.role != "constant"
        )

    def with_sizes(self, *sizes: int) -> "PreparedPlan":
        """As `Plan.with_sizes`. Nothing is prepared again."""
        return PreparedPlan(self._plan.with_sizes(*sizes), self._kept)

    def __call__(
        self,
        *tensors: SupportsDLPack,
        stream: int | None = None,
        workspace: SupportsDLPack | None = None,
        **named: SupportsDLPack,
    ) -> None:
        """As a `Plan` is called, with the tensors that are not constant."""
        operands = _by_name(self.buffers, tensors, named)
        self._plan._call({**operands, **self._kept}, stream, workspace)


def _by_name(
    buffers: Sequence[Buffer],
    tensors: Sequence[SupportsDLPack],
    named: dict[str, SupportsDLPack],
) -> dict[str, SupportsDLPack]:
    names = [buffer.name for buffer in buffers]
    if len(tensors) > len(names) or sorted(named) != sorted(names[len(tensors) :]):
        got = ", ".join([f"{len(tensors)} in order", *named])
        raise BadInput(f"the plan takes {', '.join(names) or 'none'}, but got {got}")
    given = dict(zip(names, tensors, strict=False)) | named
    return {name: given[name] for name in names}


def _borrow(site: Site, tensor: SupportsDLPack, buffer: Buffer) -> Borrowed:
    borrow = site.borrow_input if buffer.role in _INPUTS else site.borrow
    borrowed = borrow(tensor, buffer.name)
    check_fit(borrowed.type, buffer)
    return borrowed


def _check_room(memory: Borrowed, size: int) -> None:
    if memory.type.bytes < size:
        raise BadInput(
            f"the {memory.name} has {memory.type.bytes} bytes, "
            f"but the plan needs {size}"
        )
    if memory.type.strides != packed_strides(memory.type.shape):
        raise BadInput(f"the {memory.name} must be contiguous")


def _check_writable(output: Borrowed, operands: Sequence[Borrowed]) -> None:
    if not output.is_writable:
        raise BadInput(f"{output.name} is read-only")
    for other in operands:
        start = max(output.address, other.address)
        end = min(output.address + output.type.bytes, other.address + other.type.bytes)
        if other is not output and start < end:
            raise BadInput(f"{output.name} overlaps {other.name} in memory")


def compile(
    source: Source,
    *,
    target: str = SIMULATED_TARGET,
    schedule: Schedule | None = None,
    split_k: int | None = None,
    max_workspace: int | None = None,
    table: FilePath | None = None,
) -> Plan:
    """Compiles a problem line, an MLIR function, or an exported model.

    Args:
        source: Such as "gemm --m 64 --n 64 --k 64 --bias"; one MLIR function, as
            text or bytecode; a `torch.export` program; or the path of an ONNX file.
        target: Such as "gfx950" or "sm_90", or `device_target` of a tensor.
        schedule: Some or all fields of a schedule, such as "tile=128x128x64", for
            all GEMMs and convolutions. A mapping has them for single `dispatches`,
            by number, name or key.
        split_k: The number of slices of the sum.
        max_workspace: A cap on `Plan.workspace_bytes`.
        table: A tuning table. The default is $GEMCUT_TUNING_TABLE.

    Raises:
        BadInput: With the reason, if Gemcut does not take the problem.
    """
    with handles_for(
        source, target, schedule, split_k, max_workspace, table
    ) as handles:
        return Plan(create(library().gemcutCompile, *handles))


def load(folder: FilePath) -> Plan:
    """The plan that `Plan.save` or `gemcut compile -o` wrote."""
    return Plan(create(library().gemcutPlanLoad, path_of(folder, "the folder")))


def device_target(tensor: SupportsDLPack) -> str:
    """The target that suits the device of `tensor`, such as "sm_90:units=114"."""
    return place_of(tensor, "tensor").target


def compile_own(
    mlir: str,
    target: str,
    max_workspace: int | None = None,
    table: str | None = None,
) -> Plan:
    """For the package's own functions, whose text means nothing to the caller."""
    try:
        return compile(mlir, target=target, max_workspace=max_workspace, table=table)
    except BadInput as error:
        located = re.match(r"<mlir>[:\d]* (?:'[\w.]+' op )?(.*)", str(error))
        raise BadInput(located[1] if located else str(error)) from None


compile_once = functools.cache(compile_own)
