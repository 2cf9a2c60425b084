"""The table behind `srtf.load`: what runs a Keras model that is no upscaler."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from srtf.errors import look_up
from srtf.inference.detector import Detector
from srtf.inference.image_function import keras_forward
from srtf.inference.model_file import Model, load_on_device
from srtf.inference.sampler import Sampler
from srtf.inference.translator import Translator
from srtf.inference.upscaler import NetworkUpscaler

Runner = Callable[..., np.ndarray]


RUNNERS: dict[str, Callable[[Model], Runner]] = {
    "pixel_recursive": Sampler.of_model,
    "pix2pix": Translator,
    "frame_prediction": lambda model: Detector(model.card, keras_forward(model)),
}


def load_runner(path: Path) -> Runner:
    model = load_on_device(path)
    if model.card.is_upscaler:
        return NetworkUpscaler(model.card, keras_forward(model))
    return look_up(RUNNERS, model.card.task, "task")(model)
