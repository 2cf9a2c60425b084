import itertools
import math

import numpy as np
import pytest
import skimage.metrics

from srtf import metrics
from tests.helpers import noise, photo


@pytest.mark.parametrize(
    ("dtype", "level"), [(np.uint8, 20), (np.uint16, 20 * 257), (float, 20 / 255)]
)
def test_flat_images_of_0_and_20_in_either_order(dtype, level):
    dark, light = np.zeros((8, 8, 3), dtype), np.full((8, 8, 3), level, dtype)
    assert round(metrics.psnr(dark, light), 2) == round(metrics.psnr(light, dark), 2) == 22.11


def test_equal_images_have_infinite_psnr():
    assert metrics.psnr(photo(), photo()) == math.inf


@pytest.mark.parametrize("channels", [1, 3])
def test_psnr_and_ssim_agree_with_scikit_image(channels):
    first = photo()[..., :channels]
    second = first // 4 * 3 + noise(first.shape) // 4
    expected = skimage.metrics.structural_similarity(
        first, second, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert metrics.ssim(first, second) == pytest.approx(expected, abs=1e-9)
    assert metrics.psnr(first, second) == pytest.approx(
        skimage.metrics.peak_signal_noise_ratio(first, second)
    )


def test_kid_equals_the_sum_over_pairs():
    first, second = noise((4, 6), float), noise((3, 6), float, seed=1)

    def mean_kernel(pairs):
        return np.mean([(a @ b / 6 + 1) ** 3 for a, b in pairs])

    within = sum(mean_kernel(itertools.permutations(rows, 2)) for rows in (first, second))
    assert metrics.kernel_distance(first, second) == pytest.approx(
        within - 2 * mean_kernel(itertools.product(first, second))
    )


def test_roughness_by_hand():
    assert metrics.roughness(np.uint8([[0, 10], [0, 30]])[..., None]) == pytest.approx(15)
