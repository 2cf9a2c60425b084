"""A part of a video's result before any job: one frame, a few seconds, and the time for all.

The model gets only that part of each frame, with a margin in which it can follow the motion.
"""

import dataclasses
import functools
import itertools
import math
import tempfile
import time
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np

from srtf.inference.upscaler import Upscaler
from srtf.jobs.model_choice import InputKind, ModelChoice
from srtf.jobs.options import UpscaleConfig, VideoOptions
from srtf.jobs.results import Size
from srtf.jobs.upscale import upscale_file
from srtf.jobs.videos import result_frame_size
from srtf.media.image.pixels import rounded
from srtf.media.image.resize import resize_weights
from srtf.media.image.screen import reduced
from srtf.media.video.frames import Resizing
from srtf.media.video.moments import frames_from, moment_of, video_facts
from srtf.media.video.timing import Excerpt
from srtf.media.video.writing import writing_video
from srtf.utils.threads import stop_if_cancelled

_CLIP_SECONDS = 3
_MOTION_MARGIN = 32
_SAMPLE_SIDES = (48, 128, 256, 512)
_SAMPLE_FRAMES = 6
_SAMPLE_SECONDS = 0.2
_ENCODED_PIXELS = 30_000_000  # In the frames on which the encoder is timed.


def result_size(source: Path, config: UpscaleConfig) -> Size:
    return result_frame_size(Size(*video_facts(source).size), ModelChoice(config), config.size)


def frame_part(
    source: Path, config: UpscaleConfig, seconds: float, rows: range, columns: range
) -> np.ndarray:
    part = _FramePart.of(source, config, rows, columns)
    moment = moment_of(source, seconds, part.upscaler.temporal_radius)
    enlarged = part.upscaler.enlarge_frames(map(part.cut, moment.frames))
    return part.placed(next(itertools.islice(enlarged, moment.index, None)))


def write_clip(
    source: Path,
    config: UpscaleConfig,
    seconds: float,
    rows: range,
    columns: range,
    step: int,
    target: Path,
) -> None:
    """A plain resize above the result, in one video, so that the two cannot drift apart."""
    part = _FramePart.of(source, config, rows, columns)
    rate = video_facts(source).rate
    with (
        frames_from(source, seconds, lead=0) as (_, frames),
        writing_video(target, rate, is_fine=True) as append,
    ):
        few = itertools.islice(frames, math.ceil(_CLIP_SECONDS * rate))
        lows, again = itertools.tee(map(part.cut, few))
        for low, high in zip(lows, part.upscaler.enlarge_frames(again), strict=True):
            plain = Resizing((len(high), high.shape[1]))(low)
            append(np.concatenate([reduced(part.placed(one), step) for one in (plain, high)]))


def estimate(source: Path, config: UpscaleConfig) -> float:
    """The model's time, from ever larger samples, and that of decoding and encoding."""
    facts = video_facts(source)
    video = config.video
    excerpt = Excerpt(video.seconds("start") or Fraction(0), video.seconds("duration"))
    frames = excerpt.seconds_of(Fraction(facts.seconds or 0)) * facts.rate
    upscaler = _upscaler(Size(*facts.size), ModelChoice(config))
    frame = moment_of(source, 0).frame
    frame = frame[..., 1:2] if upscaler.takes_luma else frame
    _seconds_a_pixel(upscaler, [frame[: _SAMPLE_SIDES[0], : _SAMPLE_SIDES[0]]])  # Loading.
    for side in _SAMPLE_SIDES:
        rate = _seconds_a_pixel(upscaler, [frame[:side, :side]] * _SAMPLE_FRAMES)
        if rate * side**2 * _SAMPLE_FRAMES > _SAMPLE_SECONDS:
            break
    encoding = dataclasses.replace(video, start="", duration="")
    plain = _seconds_a_plain_frame(source, result_size(source, config), encoding)
    return round(frames * (rate * math.prod(facts.size) + plain), 2)


@dataclasses.dataclass(frozen=True)
class _FramePart:
    """Some rows and columns of the result, and those of the source that they need."""

    upscaler: Upscaler
    source_size: Size
    size: Size
    spans: tuple[range, range]
    source_spans: tuple[slice, slice]

    @classmethod
    def of(cls, source: Path, config: UpscaleConfig, rows: range, columns: range) -> "_FramePart":
        models = ModelChoice(config)
        source_size = Size(*video_facts(source).size)
        size = result_frame_size(source_size, models, config.size)
        upscaler = _upscaler(source_size, models)
        margin = upscaler.margin + _MOTION_MARGIN
        multiple = math.lcm(8, *(one.spec.size_multiple for one in upscaler.passes))

        def needed(span: range, axis: int) -> slice:
            ratio = source_size[axis] / size[axis]
            start = max(math.floor(span.start * ratio) - margin, 0)
            stop = min(math.ceil(span.stop * ratio) + margin, source_size[axis])
            return slice(start - start % multiple, stop)

        source_spans = needed(rows, 0), needed(columns, 1)
        return cls(upscaler, source_size, size, (rows, columns), source_spans)

    def cut(self, frame: np.ndarray) -> np.ndarray:
        stop_if_cancelled()
        if frame.shape[:2] != self.source_size:  # As the job does where the size changes.
            frame = Resizing(self.source_size)(frame)
        return np.ascontiguousarray(frame[self.source_spans])

    def placed(self, image: np.ndarray) -> np.ndarray:
        """The result's rows and columns, from an enlargement of what `cut` gave."""
        for axis, (span, source_span) in enumerate(zip(self.spans, self.source_spans, strict=True)):
            scale = len(image) // (source_span.stop - source_span.start)
            whole = self.source_size[axis] * scale
            offset = source_span.start * scale
            if whole == self.size[axis]:
                image = image[span.start - offset : span.stop - offset]
            else:
                weights = resize_weights(whole, self.size[axis], self.upscaler.passes[-1].kernel)
                weights = weights[span.start : span.stop, offset : offset + len(image)]
                flat = weights.astype(np.float32) @ image.reshape(len(image), -1).astype(np.float32)
                image = rounded(flat, image.dtype).reshape(len(span), *image.shape[1:])
            image = image.swapaxes(0, 1)
        return np.ascontiguousarray(image)


def _upscaler(size: Size, models: ModelChoice) -> Upscaler:
    return models.upscaler(InputKind.VIDEO, models.scale_for(size))


def _seconds_a_pixel(upscaler: Upscaler, frames: Iterable[np.ndarray]) -> float:
    start = time.perf_counter()
    enlarged = upscaler.enlarge_frames(map(np.ascontiguousarray, frames))
    pixels = sum(len(frame) * frame.shape[1] for frame in enlarged) / upscaler.scale**2
    return (time.perf_counter() - start) / pixels


@functools.lru_cache(maxsize=4)
def _seconds_a_plain_frame(source: Path, size: Size, encoding: VideoOptions) -> float:
    """Of a real job without a model, which is the same whichever model is tried."""
    frames = min(max(_ENCODED_PIXELS // math.prod(size), 4), video_facts(source).frames or 4, 50)
    excerpt = dataclasses.replace(encoding, duration=f"{frames / video_facts(source).rate:.3f}")
    plain = UpscaleConfig.from_flags({"model": "bicubic", "width": str(size.width)})
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        upscale_file(source, Path(folder), dataclasses.replace(plain, video=excerpt))
        return (time.perf_counter() - start) / frames
