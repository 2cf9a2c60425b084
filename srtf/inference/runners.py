"""The table behind `srtf.load`: what runs a model of each task."""

import os
from collections.abc import Callable

import numpy as np

from srtf.devices import on_device
from srtf.errors import look_up
from srtf.inference.detector import Detector
from srtf.inference.model_file import Model, load_model
from srtf.inference.sampler import Sampler
from srtf.inference.translator import Translator
from srtf.inference.upscaler import NetworkUpscaler

Runner = Callable[..., np.ndarray]

RUNNERS: dict[str, Callable[[Model], Runner]] = {
    "super_resolution": NetworkUpscaler,
    "pixel_recursive": Sampler.of_model,
    "srgan": NetworkUpscaler,
    "pix2pix": Translator,
    "frame_prediction": Detector.of_model,
}


def load(name: str | os.PathLike[str]) -> Runner:
    with on_device():
        model = load_model(name)
    return look_up(RUNNERS, model.card.task, "task")(model)
