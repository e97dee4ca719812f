"""GEMMs, convolutions and attention, compiled for exactly the given tensors.

Tensors pass through DLPack. Those on a GPU run there, and those on the host run in
a simulator of an AMD GPU. `gemcut.torch` is the backend for `torch.compile`.
"""

from typing import TYPE_CHECKING

from ._attention import attention, attention_backward
from ._buffers import Buffer
from ._dlpack import SupportsDLPack
from ._errors import BadInput, Error, NoDevice
from ._installation import get_include, get_library_dir
from ._operations import Activation, conv, matmul
from ._plan import Kernel, Plan, PreparedPlan, compile, device_target, load
from ._tuning import Dispatch, dispatches, tune

__all__ = [
    "Activation",
    "BadInput",
    "Buffer",
    "Dispatch",
    "Error",
    "Kernel",
    "NoDevice",
    "Plan",
    "PreparedPlan",
    "SupportsDLPack",
    "attention",
    "attention_backward",
    "compile",
    "conv",
    "device_target",
    "dispatches",
    "get_include",
    "get_library_dir",
    "load",
    "matmul",
    "tune",
]

if TYPE_CHECKING:
    __version__: str
else:

    def __getattr__(name: str) -> str:
        if name != "__version__":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        # Importing it takes longer than all of this package.
        from importlib.metadata import version

        return version(__name__)
