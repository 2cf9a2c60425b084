"""Running a plan: layer after layer, with the cores sharing each one."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator

import numpy as np

from srtf.inference.backends.winograd import machine_code
from srtf.inference.backends.winograd.plan import (
    GROUP,
    LANES,
    TILE,
    Layout,
    NetworkPlan,
    scratch_size,
)
from srtf.model_io.onnx.session import open_session
from srtf.utils.threads import cores, is_tile_worker, map_on_tile_workers, stop_if_cancelled

_CACHE_LINE = 64  # Bytes.
# The work of one call of the kernel, as tiles times inputs times outputs. Less than the least takes
# no longer than handing it to another thread. The most takes about 10 ms, so a fast core
# can take more parts than a slow one, and a cancelled job soon stops.
_LEAST_WORK = 1 << 18
_MOST_WORK = 1 << 24


class _Pool:
    """Arrays that are used again, since fresh memory costs as much as several layers do.

    It holds as many as have been in use at once, whatever the number of models.
    """

    def __init__(self) -> None:
        self._spare: list[np.ndarray] = []

    @contextlib.contextmanager
    def borrowed(self, floats: int) -> Iterator[np.ndarray]:
        """After an error it is not taken back, because other threads may still be writing to it."""
        try:
            array = self._spare.pop()
        except IndexError:
            array = aligned_floats(floats)
        if len(array) < floats:
            array = aligned_floats(floats)
        yield array[:floats]
        self._spare.append(array)


_memories = _Pool()
_scratches = _Pool()


class WinogradForward:
    """A plan as a `Forward`, with the layouts of the graph that it came from."""

    def __init__(self, plan: NetworkPlan) -> None:
        weights = aligned_floats(len(plan.weights))
        weights[:] = plan.weights
        self._plan = dataclasses.replace(plan, weights=weights)
        self._prologue = open_session(plan.prologue, intra_op_num_threads=1)
        channels = plan.layers[["inputs", "outputs"]].tolist()
        self._scratch_size = max(itertools.starmap(scratch_size, channels))
        machine_code.load_kernel()

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        plan = self._plan
        pictures = self._prologue.run(None, {self._prologue.get_inputs()[0].name: batch})
        layout = Layout(plan, [picture.shape[1:] for picture in pictures])
        results = np.empty((len(batch), *layout.result_shape), np.float32)
        with _memories.borrowed(layout.floats) as memory:
            for number, result in enumerate(results):
                for start, picture in zip(layout.picture_starts, pictures, strict=True):
                    memory[start : start + picture[number].size] = picture[number].ravel()
                for index in range(len(plan.layers)):
                    self._run_layer(plan.layers[index : index + 1], layout, memory, result)
        if np.isfinite(plan.limits).any():
            results.clip(*plan.limits, out=results)
        return results if plan.channels_last else results.transpose(0, 3, 1, 2)

    def _run_layer(
        self, layer: np.ndarray, layout: Layout, memory: np.ndarray, result: np.ndarray
    ) -> None:
        scale, inputs, outputs = (int(layer[name][0]) for name in ("scale", "inputs", "outputs"))
        height, width = layout.height * scale, layout.width * scale

        def run_part(part: tuple[int, int]) -> None:
            stop_if_cancelled()
            with _scratches.borrowed(self._scratch_size) as scratch:
                tables = layer, layout.planes, layout.sub_pixels
                floats = memory, self._plan.weights, scratch, result.ravel()
                machine_code.convolve(*tables, *floats, height, width, *part)

        threads = 1 if is_tile_worker() else cores()
        tiles = math.ceil(height / TILE) * math.ceil(width / TILE)
        parts = _parts(tiles, max(inputs, LANES) * max(outputs, LANES), threads)
        share = map_on_tile_workers if threads > 1 and len(parts) > 1 else map
        list(share(run_part, parts))


def _parts(tiles: int, work_per_tile: int, threads: int) -> list[tuple[int, int]]:
    """Equal runs of whole groups: as many for each thread, unless they would be tiny."""
    work = tiles * work_per_tile
    groups = math.ceil(tiles / GROUP)
    count = threads * math.ceil(work / (threads * _MOST_WORK))
    count = min(count, groups, math.ceil(work / _LEAST_WORK))
    ends = [min(groups * index // count * GROUP, tiles) for index in range(count + 1)]
    return list(itertools.pairwise(ends))


def aligned_floats(floats: int) -> np.ndarray:
    raw = np.empty(4 * floats + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + 4 * floats].view(np.float32)
