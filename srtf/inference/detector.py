"""Scoring a stream of frames by how badly each was predicted."""

import collections
import itertools
import statistics
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import cv2
import keras
import numpy as np
import tensorflow as tf

from srtf.data.footage import FrameFormat, stack_on_channels
from srtf.devices import on_device
from srtf.inference.arrays import as_frames
from srtf.inference.model_card import QUANTILES, Calibration, ModelCard
from srtf.inference.model_file import Model
from srtf.media.pixels import from_float

# Stored thresholds rest on these, so they are part of the model format.
_NOISE_FLOOR = 3e-3
_NORMAL_GRID = 16
_QUANTILES = np.linspace(0, 1, QUANTILES)


class Errors(NamedTuple):
    """Mean squared errors of the patch around each pixel, and the baseline's of the frame."""

    prediction: np.ndarray
    copying: np.ndarray
    baseline: float


class Scored(NamedTuple):
    score: float
    heat: np.ndarray  # [height, width]; the score before smoothing is its maximum.
    baseline: float  # Minus the PSNR of copying the frame before.


class Detector:
    """A frame's score is that of its worst patch, averaged with `look_ahead` frames on each side.

    A patch's score is its prediction error over what could be expected there: the error of
    copying the last frame seen, plus that place's normal error, plus a floor for noise. Without
    the first, whatever has the most contrast would seem the strangest.
    """

    def __init__(self, network: keras.Model, card: ModelCard) -> None:
        flags = card.flags
        self.form = FrameFormat(flags["frame_height"], flags["frame_width"], card.input_channels)
        self.time_steps, self.num_pred = flags["time_steps"], flags["num_pred"]
        self.look_ahead, self.patch = flags["look_ahead"], flags["score_patch"]
        self.calibration, self._false_alarm_rate = card.calibration, flags["false_alarm_rate"]
        self.watched = np.ones((self.form.height, self.form.width), np.float32)
        shape = (1, self.form.height, self.form.width, self.time_steps * self.form.channels)
        self._forward = tf.function(
            network, input_signature=[tf.TensorSpec(shape)], autograph=False
        )

    @classmethod
    def of_model(cls, model: Model) -> "Detector":
        return cls(model.network, model.check_task("frame_prediction").card)

    @property
    def threshold(self) -> float | None:
        """Scores above this are alarms. None if the model was never calibrated."""
        return self.threshold_for(self._false_alarm_rate)

    def threshold_for(self, false_alarm_rate: float) -> float | None:
        if self.calibration is None:
            return None
        return float(np.interp(1 - false_alarm_rate, _QUANTILES, self.calibration.scores))

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """The `num_pred` frames that follow [frames, height, width(, channels)], at that size."""
        batch, restore_axes = as_frames(frames, self.time_steps)
        predicted = self._predict([self.form.fit(frame) for frame in batch[-self.time_steps :]])
        given = FrameFormat(batch.shape[1], batch.shape[2], 1 if batch.shape[-1] < 3 else 3)
        return restore_axes(from_float(np.stack(list(map(given.fit, predicted))), batch.dtype))

    def scores(self, frames: np.ndarray) -> np.ndarray:
        """The scores of [frames, height, width(, channels)], from frame `time_steps` on."""
        batch, _ = as_frames(frames, self.time_steps + self.num_pred)
        return np.array([scored.score for scored in self.stream(map(self.form.fit, batch))])

    def stream(self, frames: Iterable[np.ndarray]) -> Iterator[Scored]:
        """Takes frames in `form`. Scores those from `time_steps` on, `look_ahead` frames late."""
        return self._stream(frames, self.calibration.errors if self.calibration else [[0.0]])

    def calibrate(self, runs: Callable[[], Iterable[Iterable[np.ndarray]]]) -> Calibration:
        """Measures normal footage. `runs` gives its videos' frames, and is called twice."""
        total, count = np.zeros(self.watched.shape), 0
        for errors in itertools.chain.from_iterable(map(self._errors, runs())):
            total, count = total + errors.prediction, count + 1
        grid = cv2.resize(total / count, (_NORMAL_GRID,) * 2, interpolation=cv2.INTER_AREA)
        errors_by_place = np.maximum(grid, 0).round(9).tolist()
        scores = [scored.score for run in runs() for scored in self._stream(run, errors_by_place)]
        return Calibration(count, errors_by_place, np.quantile(scores, _QUANTILES).tolist())

    def _stream(self, frames: Iterable[np.ndarray], normal: list[list[float]]) -> Iterator[Scored]:
        normal_error = cv2.resize(np.array(normal, np.float32), self.watched.shape[::-1])
        floor = normal_error + _NOISE_FLOOR

        def unsmoothed() -> Iterator[Scored]:
            for errors in self._errors(frames):
                heat = errors.prediction / (errors.copying + floor)
                yield Scored(float(heat.max()), heat, errors.baseline)

        return _smoothed(unsmoothed(), self.look_ahead)

    def _errors(self, frames: Iterable[np.ndarray]) -> Iterator[Errors]:
        """From frame `time_steps` on, each judged by its furthest prediction."""
        length = self.time_steps + self.num_pred
        window: collections.deque[np.ndarray] = collections.deque(maxlen=length)
        for number, frame in enumerate(frames):
            window.append(frame)
            if len(window) < length:
                continue
            seen = list(window)[: self.time_steps]
            predicted = self._predict(seen)
            for index in range(self.time_steps if number == length - 1 else length - 1, length):
                true = window[index]
                change = float(self._squared(window[index - 1] - true).mean())
                yield Errors(
                    self._patchwise(predicted[index - self.time_steps] - true),
                    self._patchwise(seen[-1] - true),
                    10 * float(np.log10(max(change, 1e-10))),
                )

    def _predict(self, seen: list[np.ndarray]) -> list[np.ndarray]:
        with on_device():
            clip = self._forward(stack_on_channels(seen)[None]).numpy()[0]
        return np.split(clip, self.num_pred, axis=-1)

    def _squared(self, difference: np.ndarray) -> np.ndarray:
        return np.einsum("yxc,yxc->yx", difference, difference) * self.watched / self.form.channels

    def _patchwise(self, difference: np.ndarray) -> np.ndarray:
        return cv2.blur(self._squared(difference), (self.patch, self.patch))


def _smoothed(frames: Iterable[Scored], reach: int) -> Iterator[Scored]:
    """Gives each frame the mean score of those within `reach` of it, as soon as they are known."""
    window: collections.deque[Scored | None] = collections.deque([None] * 2 * reach, 2 * reach + 1)
    for newest in itertools.chain(frames, [None] * reach):
        window.append(newest)
        if middle := window[reach]:
            yield middle._replace(score=statistics.fmean(near.score for near in window if near))
