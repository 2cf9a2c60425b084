import multiprocessing
import os
import threading

import numpy as np
import pytest

from srtf.inference.backends.winograd import machine_code, runner, winograd_forward
from srtf.model_io.catalog import SHIPPED
from srtf.utils.threads import Cancelled, cancelled_by, map_in_threads, map_on_tile_workers
from tests.helpers import noise

MODEL = SHIPPED / "photo-x2.onnx"
BATCH = noise((3, 90, 131, 3), np.float32)


@pytest.fixture(scope="module")
def forward():
    return winograd_forward(MODEL.read_bytes())


def test_the_bytes_depend_on_neither_cores_nor_threads_nor_the_batch(forward, monkeypatch):
    expected = forward(BATCH)
    for cores in (1, 2, 7):
        monkeypatch.setattr(runner, "cores", lambda cores=cores: cores)
        np.testing.assert_array_equal(forward(BATCH[1:2]), expected[1:2])
    alone = list(BATCH[:, None]) * 3
    for results in (map_in_threads(forward, alone, 5), map_on_tile_workers(forward, alone)):
        np.testing.assert_array_equal(np.concatenate(list(results)), np.concatenate([expected] * 3))


def test_what_memory_held_before_leaves_no_trace(forward):
    expected = forward(BATCH[:1, :13, :19])
    assert np.isnan(forward(np.full_like(BATCH, np.nan))).all()
    np.testing.assert_array_equal(forward(BATCH[:1, :13, :19]), expected)


@pytest.mark.parametrize("name", ["photo-x2", "quality-x4", "restore-x2", "fast-x3", "live-x2"])
def test_a_flat_colour_stays_exact_in_16_bits(name):
    forward = winograd_forward((SHIPPED / f"{name}.onnx").read_bytes())
    channels = 1 if name.startswith(("fast", "live")) else 3
    colours = np.random.default_rng(0).integers(65536, size=(8, 1, 1, channels))
    flat = np.broadcast_to(colours / 65535, (8, 10, 14, channels)).astype(np.float32)
    assert (np.rint(forward(flat) * 65535) == colours).all()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_it_runs_in_a_forked_process(forward):
    expected = forward(BATCH)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(not np.array_equal(forward(BATCH), expected)), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_it_can_be_cancelled_inside_a_layer(forward, monkeypatch):
    cancel = threading.Event()
    calls = []
    monkeypatch.setattr(machine_code, "convolve", lambda *given: calls.append(cancel.set()))
    monkeypatch.setattr(runner, "cores", lambda: 1)
    monkeypatch.setattr(runner, "_MOST_WORK", 1)
    with cancelled_by(cancel), pytest.raises(Cancelled):
        forward(noise((1, 200, 200, 3), np.float32))
    assert len(calls) == 1
