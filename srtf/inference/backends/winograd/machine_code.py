"""The kernel as machine code for this processor: compiled once, and then read from the cache.

Neither Numba nor LLVM comes into this process. They would cost each start half a second and 130 MB.
"""

import ctypes
import functools
import logging
import platform
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__  # No public name has them on Windows.

from srtf.inference.backends.other_process import call_in_another_process
from srtf.inference.backends.winograd.executable import executable_copy
from srtf.utils.cache import CacheEntry

_log = logging.getLogger(__name__)

_SOURCES = ("kernel.py", "vectors.py", "plan.py", "compiling.py")
_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 7, *[ctypes.c_ssize_t] * 5)
# NumPy's names and LLVM's, from the best down: AVX-512, AVX2, AVX and SSE2.
_X86_LEVELS = {
    "X86_V4": "x86-64-v4",
    "X86_V3": "x86-64-v3",
    "AVX": "sandybridge",
    "SSE2": "x86-64",
}


class Target(NamedTuple):
    """In LLVM's words. The kernel asks nothing of the system, so Linux's triple serves for all."""

    triple: str
    processor: str
    features: str = ""
    convention: str = "ccc"


ARM = Target("aarch64-linux-gnu", "generic", "+reserve-x18")  # macOS keeps that register.


@functools.cache
def this_target() -> Target:
    if platform.machine().lower() in ("aarch64", "arm64"):
        return ARM
    for feature, level in _X86_LEVELS.items():
        if __cpu_features__[feature]:
            convention = "win64cc" if platform.system() == "Windows" else "ccc"
            return Target("x86_64-linux-gnu", level, convention=convention)
    raise OSError(f"srtf has no machine code for {platform.machine()}")


def has_avx512() -> bool:
    return __cpu_features__["X86_V4"]


def convolve(*arguments: np.ndarray | int) -> None:
    """`kernel.convolve`, less its last argument. Python's other threads run meanwhile."""
    values = (one.ctypes.data if isinstance(one, np.ndarray) else one for one in arguments)
    load_kernel()(*values, has_avx512())


@functools.cache
def load_kernel() -> Any:
    sources = [Path(__file__).with_name(name).read_bytes() for name in _SOURCES]
    code = CacheEntry("kernel", [*this_target(), *sources], ".bin").get(_compile)
    return _SIGNATURE(executable_copy(code) + int.from_bytes(code[:4], "little"))


def _compile() -> bytes:
    _log.info("Compiling the convolutions for this processor. That happens only once.")
    return call_in_another_process(f"{__package__}.compiling:compile_kernel")
