"""Fair timing on a machine whose speed drifts: warm-up, interleaved repeats and medians."""

import contextlib
import dataclasses
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import skimage.data

from srtf.utils.processor import describe_processor

Work = Callable[[], object]

REPEATS = 7
REAL_ESRGAN = "checkpoints/published/RealESRGAN_General_x4_v3.param"  # In the data folder.
_SETTLING_SECONDS = 0.05  # Thread pools spin for a while after their work.


@dataclasses.dataclass(frozen=True)
class Comparison:
    """`other_seconds` over `seconds` is srtf's relative speed, which should reach `target`."""

    work: str
    seconds: float
    beside: str
    other_seconds: float
    target: float | None
    note: str = ""  # On the target.
    processor: str = dataclasses.field(default_factory=describe_processor)

    @property
    def speed(self) -> float:
        return self.other_seconds / self.seconds


def photo(height: int, width: int) -> np.ndarray:
    return np.tile(skimage.data.astronaut(), (3, 4, 1))[:height, :width].copy()


def seconds(work: Work, times: int = 1) -> float:
    time.sleep(_SETTLING_SECONDS)
    start = time.perf_counter()
    for _ in range(times):
        work()
    return (time.perf_counter() - start) / times


def medians(*works: Work, repeats: int = REPEATS) -> list[float]:
    _warm_up, *rounds = ([seconds(work) for work in works] for _ in range(repeats + 1))
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


@contextlib.contextmanager
def peer(python: Path, script: str, *arguments: object) -> Iterator[Work]:
    """The work of a script in peers/, run by another environment's Python."""
    command = [python, Path(__file__).parent / "peers" / script, *map(str, arguments)]
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def work() -> None:
            process.stdin.write(b"\n")
            if not process.stdout.readline():
                raise RuntimeError(f"{script} has stopped")

        yield work


def python(*arguments: object, on_one_core: bool = False) -> None:
    pinning = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))] if on_one_core else []
    command = [*pinning, sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
