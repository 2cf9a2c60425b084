import numpy as np
import pytest

from srtf.losses.perceptual import direction_distance, vgg_distance


def maps(*vectors):
    return [np.float32(vector).reshape(1, 1, 1, -1) for vector in vectors]


def test_direction_ignores_length_and_averages_layers():
    assert direction_distance(maps([3, 4], [1, 0, 0]), maps([6, 8], [0, 5, 0])).numpy()[
        0
    ] == pytest.approx(1)


def test_vgg_features_are_rescaled():
    assert vgg_distance(maps([0, 0]), maps([25.5, 0])).numpy()[0] == pytest.approx(2)
