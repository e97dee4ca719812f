"""Lists a function's dispatches, and finds their fastest schedules."""

import threading
from ctypes import c_void_p
from dataclasses import dataclass

from ._dlpack import HOST, Place, SupportsDLPack, place_of
from ._errors import BadInput, NoDevice
from ._library import SIMULATED_TARGET, check, create, library
from ._plan import compile_once
from ._problem import FilePath, Schedule, Source, handles_for

# Calls on one testbed take turns, so that no two time each other's kernels.
_testbeds: dict[Place, c_void_p] = {}
_testbeds_lock = threading.Lock()


@dataclass(frozen=True)
class Dispatch:
    """A kernel, with any copies and reductions that its schedule adds."""

    name: str
    key: str


def dispatches(source: Source, *, target: str = SIMULATED_TARGET) -> list[Dispatch]:
    """What schedules are chosen for. An index into the list is a dispatch's number."""
    c = library()
    with handles_for(source, target) as (problem, options):
        lines = create(c.gemcutListDispatches, problem, options)
    try:
        count = c.gemcutStringsCount(lines)
        pairs = (
            c.gemcutStringsAt(lines, i).decode().split(" ", 1) for i in range(count)
        )
        return [Dispatch(name, key) for key, name in pairs]
    finally:
        c.gemcutStringsDestroy(lines)


def _testbed_on(place: Place) -> c_void_p:
    if place == HOST:
        raise NoDevice("tuning needs a GPU to time on, and the tensors are on the host")
    with _testbeds_lock:
        if place not in _testbeds:
            _testbeds[place] = create(library().gemcutTestbedCreate, *place)
        return _testbeds[place]


def tune_on(place: Place, handles: tuple[c_void_p, c_void_p], candidates: int) -> None:
    if not (isinstance(candidates, int) and 0 < candidates < 2**63):
        raise BadInput(f"candidates must be a whole number from 1, not {candidates!r}")
    testbed = _testbed_on(place)
    try:
        check(library().gemcutTune(testbed, *handles, candidates))
    finally:
        compile_once.cache_clear()


def tune(
    source: Source,
    *,
    like: SupportsDLPack,
    table: FilePath | None = None,
    candidates: int = 32,
    target: str | None = None,
    schedule: Schedule | None = None,
    split_k: int | None = None,
    max_workspace: int | None = None,
) -> None:
    """Adds the fastest schedule of each dispatch that verifies to a tuning table.

    The other arguments are those of `compile`, and become part of the entries' keys.

    Args:
        like: Any tensor on the GPU to time on. Its memory is not used.
        table: It need not exist. The default is $GEMCUT_TUNING_TABLE.
        candidates: How far down the cost model's ranking each dispatch goes.
        target: The default is that GPU's.

    Raises:
        Error: If a candidate was wrong or faulted. The table then rejects it.
    """
    place = place_of(like, "like")
    with handles_for(
        source, target or place.target, schedule, split_k, max_workspace, table
    ) as handles:
        tune_on(place, handles, candidates)
