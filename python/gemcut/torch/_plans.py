"""Compiles the backend's plans, and unloads those that no graph uses any more."""

import os
import weakref
from ctypes import c_void_p
from dataclasses import dataclass

from .._dlpack import HOST, Place
from .._errors import Error
from .._library import library
from .._plan import Plan, _Module, compile_own
from .._problem import FilePath, handles_for
from .._tuning import tune_on
from . import _devices
from ._report import log


@dataclass(frozen=True)
class Options:
    """As `backend` describes them."""

    target: str | None = None
    dry_run: bool = False
    table: FilePath | None = None
    tune: int = 0
    rest: str | None = None


# A graph of the driver's holds these, and nothing tells when it is destroyed.
captured: set[Plan] = set()
_unused: list[tuple[Place, c_void_p]] = []


def _retire(modules: dict[Place, _Module]) -> None:
    _unused.extend((place, x.handle) for place, x in modules.items() if place != HOST)


def unload_unused() -> None:
    """The collector cannot, since it may run while a stream is being captured."""
    while _unused and not _devices.is_capturing():
        place, module = _unused.pop()
        _devices.synchronize(place)
        library().gemcutModuleDestroy(module)


def plan_for(mlir: str, place: Place, options: Options) -> Plan:
    target = options.target or place.target
    table = None if options.table is None else os.fspath(options.table)
    if options.tune:
        try:
            with handles_for(mlir, target, table=table) as handles:
                tune_on(place, handles, options.tune)
        except Error as reason:
            log.warning("Gemcut could not tune a contraction: %s", reason)
    plan = compile_own(mlir, target, table=table)
    weakref.finalize(plan, _retire, plan._modules).atexit = False
    return plan
