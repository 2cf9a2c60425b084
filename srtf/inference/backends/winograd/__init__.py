"""srtf's own convolutions for the CPU, which take a quarter of the usual multiplications.

`fusing` and `planner` turn an ONNX graph into a `plan`, and `runner` runs its layers in turn. Each
goes through `kernel`, which `compiling` turns into the `machine_code` that is cached and loaded.
Start reading at `kernel`.
"""

import hashlib
import logging
from pathlib import Path

from srtf.inference.backends.base import Forward
from srtf.inference.backends.other_process import ProcessError
from srtf.inference.backends.winograd.plan import NetworkPlan
from srtf.inference.backends.winograd.runner import WinogradForward
from srtf.utils.cache import CacheEntry
from srtf.utils.version import VERSION

_log = logging.getLogger(__name__)

_SOURCES = ("fusing.py", "planner.py", "plan.py")
_NO_PLAN = b""


def winograd_forward(model: bytes) -> Forward | None:
    """None if the graph has anything that the kernel lacks."""
    sources = [Path(__file__).with_name(name).read_bytes() for name in _SOURCES]
    key = [VERSION, hashlib.sha256(model).hexdigest(), *sources]
    stored = CacheEntry("plans", key, ".npz").get(lambda: _stored_plan(model))
    if stored == _NO_PLAN:
        return None
    try:
        return WinogradForward(NetworkPlan.from_bytes(stored))
    except (ProcessError, OSError) as error:  # Some systems forbid new machine code.
        _log.warning("The compiler failed, so the slower ONNX Runtime runs the model: %s.", error)
        return None


def _stored_plan(model: bytes) -> bytes:
    """Plans are kept, because importing the onnx package takes longer than a small picture."""
    from srtf.inference.backends.winograd.fusing import UnsupportedError
    from srtf.inference.backends.winograd.planner import make_plan

    try:
        return make_plan(model).to_bytes()
    except UnsupportedError as error:
        _log.debug("The graph runs in ONNX Runtime: %s.", error)
        return _NO_PLAN
