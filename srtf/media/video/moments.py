"""A video's frames at a given second, for looking at."""

import collections
import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from srtf.media.video.frames import Frame, upright_rgb, with_matrix
from srtf.media.video.reading import VideoSource
from srtf.media.video.timing import USUAL_FRAME_RATE, Excerpt
from srtf.utils import limits
from srtf.utils.files import cannot_read

_ROUNDING = 0.001
_SPARE_FRAMES = 2


@dataclasses.dataclass(frozen=True)
class Moment:
    """The first frame at or after a second, or else the last, with its neighbours. All are RGB."""

    frames: list[np.ndarray]
    index: int

    @property
    def frame(self) -> np.ndarray:
        return self.frames[self.index]


@dataclasses.dataclass(frozen=True)
class VideoFacts:
    """The upright size, and the rest as far as the header tells it."""

    size: tuple[int, int]
    rate: float
    frames: int | None

    @property
    def seconds(self) -> float | None:
        return self.frames and self.frames / self.rate


def moment_of(path: Path, seconds: float, radius: int = 0) -> Moment:
    """The last few are kept, since one frame is looked at through many models."""
    return _kept_moment(path, seconds, radius, _modified(path))


def video_facts(path: Path) -> VideoFacts:
    return _kept_facts(path, _modified(path))


@contextlib.contextmanager
def frames_from(
    path: Path, seconds: float, lead: int
) -> Iterator[tuple[int, Iterator[np.ndarray]]]:
    """Up to `lead` frames before the moment, and all from it on. The number says how many lead."""
    start = max(seconds - (lead + _SPARE_FRAMES) / video_facts(path).rate, 0)
    with VideoSource(path, Excerpt(Fraction(start))).opened() as video:
        frames = video.skip(limits.VIDEO_FRAMES)  # Only those that are used get converted.
        until_moment = collections.deque[Frame](maxlen=lead + 1)
        for frame in frames:
            until_moment.append(frame)
            if video.cut.origin + (frame.seconds or 0) >= seconds - _ROUNDING:
                break
        natives = (frame.native for frame in itertools.chain(until_moment, frames))
        yield len(until_moment) - 1, (upright_rgb(with_matrix(one)) for one in natives if one)


@functools.lru_cache(maxsize=3)
def _kept_moment(path: Path, seconds: float, radius: int, _modified: int) -> Moment:
    with frames_from(path, seconds, radius) as (index, frames):
        return Moment(list(itertools.islice(frames, index + 1 + radius)), index)


@functools.lru_cache(maxsize=8)
def _kept_facts(path: Path, _modified: int) -> VideoFacts:
    with VideoSource(path).opened() as video:
        return VideoFacts(video.size, float(video.rate or USUAL_FRAME_RATE), video.frame_count)


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError as error:
        raise cannot_read(path, error) from error
