"""Hands a problem and its options to the C API."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from ctypes import c_void_p
from pathlib import Path
from typing import TYPE_CHECKING, Union

from ._errors import BadInput, Error
from ._library import c_string, check, create, library

if TYPE_CHECKING:
    from torch.export import ExportedProgram

# Fields for all contractions, or for single dispatches by number, name or key.
Schedule = str | Mapping[int | str, str]
FilePath = str | os.PathLike[str]
Source = Union[FilePath, bytes, "ExportedProgram"]


def _text_of(schedule: Schedule) -> bytes:
    if not isinstance(schedule, Mapping):
        return c_string(schedule, "schedule")
    return b";".join(
        c_string(f"{dispatch}:", "a dispatch") + c_string(fields, "schedule")
        for dispatch, fields in schedule.items()
    )


def path_of(path: FilePath, name: str) -> bytes:
    return c_string(os.fspath(path) if isinstance(path, os.PathLike) else path, name)


def _text_or_bytecode(source: Source, cleanup: contextlib.ExitStack) -> str | bytes:
    is_name = (
        isinstance(source, str) and source.endswith(".onnx") and "\n" not in source
    )
    if isinstance(source, bytes) or (isinstance(source, str) and not is_name):
        return source
    is_file = isinstance(source, str | os.PathLike)
    torch = sys.modules.get("torch")
    if not (is_file or (torch and isinstance(source, torch.export.ExportedProgram))):
        raise BadInput(
            "source must be str or bytes, a path or an ExportedProgram, "
            f"not {type(source).__name__}"
        )
    try:
        if isinstance(source, str | os.PathLike):
            from ._exported._onnx import import_onnx

            return import_onnx(os.fspath(source))
        from ._exported._program import import_program

        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gemcut-"))
        return import_program(source, Path(folder, "weights.safetensors"))
    except ModuleNotFoundError as missing:
        raise Error(f"{missing}; install gemcut[export] to compile models") from None


@contextlib.contextmanager
def handles_for(
    source: Source,
    target: str,
    schedule: Schedule | None = None,
    split_k: int | None = None,
    max_workspace: int | None = None,
    table: FilePath | None = None,
) -> Iterator[tuple[c_void_p, c_void_p]]:
    """A GemcutProblem and its GemcutOptions, for the arguments of `compile`."""
    for name, count in (("split_k", split_k), ("max_workspace", max_workspace)):
        if count is not None and not (isinstance(count, int) and 0 <= count < 2**63):
            raise BadInput(f"{name} must be a whole number from 0, not {count!r}")

    with contextlib.ExitStack() as cleanup:
        c, source = library(), _text_or_bytecode(source, cleanup)
        # A problem line has no braces, and no function is without them.
        if isinstance(source, str) and "{" not in source:
            problem = create(c.gemcutProblemParse, c_string(source, "the problem"))
        else:
            data = source.encode() if isinstance(source, str) else source
            problem = create(c.gemcutProblemFromMlir, data, len(data), None)
        cleanup.callback(c.gemcutProblemDestroy, problem)
        options = create(c.gemcutOptionsCreate)
        cleanup.callback(c.gemcutOptionsDestroy, options)
        check(c.gemcutOptionsSetTarget(options, c_string(target, "target")))
        if schedule is not None:
            check(c.gemcutOptionsSetSchedule(options, _text_of(schedule)))
        if split_k is not None:
            check(c.gemcutOptionsSetSplitK(options, split_k))
        if max_workspace is not None:
            check(c.gemcutOptionsSetMaxWorkspace(options, max_workspace))
        if table is not None:
            check(c.gemcutOptionsSetTuningTable(options, path_of(table, "table")))
        yield problem, options
