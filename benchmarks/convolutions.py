"""srtf's Winograd convolutions beside ncnn's, ONNX Runtime's, and the processor's peak.

python benchmarks/convolutions.py DATA PEERS_PYTHON prints the figures as JSON.
"""

import dataclasses
import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numba
import numpy as np
from random_esrgan import write_esrgan
from timing import REAL_ESRGAN, Comparison, medians, peer, photo

from srtf.inference.backends.onnx_runtime import cpu_forward
from srtf.inference.backends.winograd import kernel, runner, winograd_forward
from srtf.inference.backends.winograd.machine_code import has_avx512
from srtf.inference.backends.winograd.plan import GROUP, LANES
from srtf.inference.backends.winograd.vectors import load, store
from srtf.media.image.pixels import to_float
from srtf.model_io.catalog import find_model, find_onnx
from srtf.utils.processor import describe_processor

_CHANNELS = 64
_POSITIONS = 36
_ROUNDS = 1000


def compare_convolutions(data: Path, peers: Path) -> Iterator[Comparison]:
    general, esrgan, shipped = (2.2, 1.5, 1.8) if has_avx512() else (1.7, 1.3, 2.2)
    times = _beside_ncnn(data / REAL_ESRGAN, photo(270, 480), peers, repeats=7)
    yield Comparison("`realesr-general-x4v3` on 480×270", times[0], "ncnn", times[1], general)
    with tempfile.TemporaryDirectory() as folder:
        write_esrgan(param := Path(folder, "esrgan.param"))
        times = _beside_ncnn(param, photo(128, 128), peers, repeats=3)
    yield Comparison("ESRGAN of 23 blocks on 128×128", times[0], "ncnn", times[1], esrgan)

    model, batch = _onnx("photo-x2"), to_float(photo(540, 960))[None]
    works = [functools.partial(opened(model), batch) for opened in (winograd_forward, cpu_forward)]
    np.testing.assert_allclose(works[0](), works[1](), atol=1e-4)
    ours, other = medians(*works, repeats=5)
    yield Comparison("`photo-x2` on 960×540", ours, "ONNX Runtime", other, shipped)
    yield _products_beside_the_peak()


def compare_without_avx512(data: Path, peers: Path) -> Iterator[Comparison]:
    """The same, in processes from which AVX-512 is hidden: srtf's and ncnn's alike."""
    if not has_avx512():
        return
    if "cpuid_fault" not in Path("/proc/cpuinfo").read_text():
        print("AVX-512 cannot be hidden on this machine, so the rows for AVX2 are left out.")
        return
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("without_avx512.c"), f"{folder}/hide.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-O2", source, "-o", library], check=True)
        environment = os.environ | {"LD_PRELOAD": library}
        printed = subprocess.check_output([sys.executable, __file__, data, peers], env=environment)
    name, cores, *_ = describe_processor().split(", ")
    for fields in json.loads(printed):
        yield Comparison(**fields | {"processor": f"{name}, {cores}, with AVX-512 hidden"})


def _onnx(model: str | Path) -> bytes:
    return find_onnx(find_model(model)).read_bytes()


def _beside_ncnn(param: Path, picture: np.ndarray, peers: Path, repeats: int) -> list[float]:
    """Both read the same file, and must agree."""
    ours = functools.partial(winograd_forward(_onnx(param)), to_float(picture)[None])
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "input.npy"), Path(folder, "output.npy")
        np.save(source, to_float(picture))
        with peer(peers, "ncnn_upscaler.py", param, source, target) as ncnn:
            times = medians(ours, ncnn, repeats=repeats)
        expected = np.load(target)
    np.testing.assert_allclose(ours()[0], expected, atol=1e-3 * np.abs(expected).max())
    return times


def _products_beside_the_peak() -> Comparison:
    """On one core. The matrices are as large, and as far apart, as in a layer."""
    scratch = runner.aligned_floats(runner.scratch_size(_CHANNELS, _CHANNELS))
    scratch[:] = 0
    vectors = _ROUNDS * _POSITIONS * GROUP * _CHANNELS * _CHANNELS // LANES
    ours, peak = medians(
        lambda: _products(scratch, has_avx512()),
        lambda: _multiply_and_add(scratch, vectors, has_avx512()),
    )
    beside = f"as many bare multiply-adds, at {2 * LANES * vectors / peak / 1e9:.0f} GFLOP/s"
    return Comparison(f"the matrix products for {_CHANNELS} channels", ours, beside, peak, None)


@numba.njit(_nrt=False)
def _products(scratch: np.ndarray, is_wide: bool) -> None:
    planes = _CHANNELS // LANES
    filter_step = (planes * _CHANNELS + 1) * LANES
    for _ in range(_ROUNDS):
        for position in range(_POSITIONS):
            left = _POSITIONS * filter_step + (position + 1) * LANES
            right = position * filter_step
            kernel._multiply(scratch, left, right, left - LANES, _CHANNELS, planes, GROUP, is_wide)


@numba.njit(_nrt=False)
def _multiply_and_add(scratch: np.ndarray, vectors: int, is_wide: bool) -> None:
    """In twelve registers that do not wait for each other."""
    x = load(scratch, 0)
    first, second = kernel._load_six(scratch, 16, 16), kernel._load_six(scratch, 112, 16)
    if is_wide:
        for _ in range(vectors // 12):
            first, second = _six_steps(first, x), _six_steps(second, x)
    else:
        for _ in range(vectors // 6):
            first = _six_steps(first, x)
    for index, value in enumerate(first + second):
        store(scratch, index * LANES, value)


@numba.njit(forceinline=True)
def _six_steps(sums: tuple, x: object) -> tuple:
    a, b, c, d, e, f = sums
    return a * x + x, b * x + x, c * x + x, d * x + x, e * x + x, f * x + x


if __name__ == "__main__":
    found = compare_convolutions(*map(Path, sys.argv[1:]))
    print(json.dumps([dataclasses.asdict(comparison) for comparison in found]))
