import importlib.util

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from srtf.inference.backends.winograd import machine_code, runner
from srtf.inference.backends.winograd.planner import make_plan
from srtf.inference.backends.winograd.runner import WinogradForward
from tests.inference.backends.graphs import Builder

CASES = st.fixed_dictionaries(
    {
        "size": st.tuples(st.integers(1, 23), st.integers(1, 41)),
        "channels": st.tuples(st.integers(1, 35), st.integers(1, 83), st.integers(1, 4)),
        "activation": st.sampled_from(["leaky", "swish", "attention"]),
        "zoom": st.integers(1, 3),
        "block": st.integers(1, 4),
    }
)
PLAIN = {"size": (9, 11), "channels": (3, 64, 3), "activation": "leaky", "zoom": 1, "block": 2}


def convolved(image, kernel, bias):
    """The definition, in float64, on [channels, height, width]."""
    _, height, width = image.shape
    padded = np.pad(image, [(0, 0), (1, 1), (1, 1)])
    result = np.zeros((len(kernel), height, width)) + bias[:, None, None]
    for row, column in np.ndindex(3, 3):
        shifted = padded[:, row : row + height, column : column + width]
        result += np.tensordot(kernel[:, :, row, column], shifted, axes=1)
    return result


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def check(size, channels, activation, zoom, block):
    """Three layers that use all that the kernel can do, built in ONNX and in NumPy side by side."""
    inputs, width, outputs = channels
    g = Builder(inputs)
    image = g.rng.random((inputs, *size), np.float32)
    first = g.conv("input", width)
    second = g.conv(first, width)
    x = convolved(image, *g.weights[first])
    y = convolved(x, *g.weights[second])
    if activation == "leaky":
        slopes = g.rng.normal(size=(width, 1, 1))
        features = g("PRelu", g("Sub", g("Mul", g("Add", second, first), 0.2), first), slopes)
        total = 0.2 * (y + x) - x
        expected = np.where(total < 0, slopes * total, total)
    elif activation == "swish":
        features = g("Mul", second, g("Sigmoid", second))
        expected = y * sigmoid(y)
    else:
        features = g("Mul", g("Add", first, second), g("Add", g("Sigmoid", second), -0.5))
        expected = (x + y) * (sigmoid(y) - 0.5)
    last = g.conv(g.nearest(g("Concat", features, first, axis=1), zoom), outputs * block**2)
    g("DepthToSpace", last, blocksize=block)
    enlarged = np.concatenate([expected, x]).repeat(zoom, axis=1).repeat(zoom, axis=2)
    sub_pixels = convolved(enlarged, *g.weights[last])

    result = WinogradForward(make_plan(g.model()))(image[None])[0]
    for number, (row, column) in enumerate(np.ndindex(block, block)):
        expected = sub_pixels[number * outputs : (number + 1) * outputs]
        np.testing.assert_allclose(result[:, row::block, column::block], expected, atol=1e-4)


@given(CASES, st.booleans())
@example(PLAIN, True)
def test_it_equals_a_plain_convolution(case, in_wide_blocks):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(machine_code, "has_avx512", lambda: in_wide_blocks)
        check(**case)


def test_the_sigmoid_holds_far_from_zero():
    g = Builder(1)
    centre = np.pad([[[[1.0]]]], [(0, 0), (0, 0), (1, 1), (1, 1)])
    x = g("Conv", "input", centre, pads=[1] * 4)
    g("Conv", g("Mul", x, g("Sigmoid", x)), centre, pads=[1] * 4)
    values = np.float32([-1e4, -90, -20, -3, -0.4, 0, 0.3, 2, 17, 90, 1e4]).reshape(-1, 1, 1, 1)
    with np.errstate(over="ignore"):
        expected = values * sigmoid(values.astype(float))
    result = WinogradForward(make_plan(g.model()))(values)
    np.testing.assert_allclose(result, expected, rtol=5e-6, atol=1e-20)


@pytest.mark.slow
def test_it_stays_within_its_arrays(monkeypatch):
    import numba

    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    spec = importlib.util.find_spec("srtf.inference.backends.winograd.kernel")
    spec.loader.exec_module(kernel := importlib.util.module_from_spec(spec))  # Not yet compiled.
    checked = numba.njit(kernel.convolve.py_func)

    @given(CASES, st.booleans())
    def check_all(case, in_wide_blocks):
        monkeypatch.setattr(
            machine_code, "convolve", lambda *given: checked(*given, in_wide_blocks)
        )
        check(**case)

    check_all()
    scratch_size = runner.scratch_size
    monkeypatch.setattr(runner, "scratch_size", lambda *channels: scratch_size(*channels) - 400)
    with pytest.raises(IndexError):
        check(**PLAIN | {"size": (40, 40)})
