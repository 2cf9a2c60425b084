import numpy as np
import pytest

from srtf.losses.pixel import PIXEL_LOSSES


@pytest.mark.parametrize(
    ("name", "expected"),
    [("l1", [0.35, 0]), ("l2", [0.125, 0]), ("charbonnier", [0.3500015, 1e-3])],
)
def test_pixel_losses_by_hand(name, expected):
    output = np.array([[0.3, -0.4], [0, 0]], np.float32).reshape(2, 1, 2, 1)
    np.testing.assert_allclose(
        PIXEL_LOSSES[name](np.zeros_like(output), output), expected, rtol=1e-6
    )
