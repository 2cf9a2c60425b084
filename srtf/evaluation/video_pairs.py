"""A true video's frames, and the small ones from which a model is to restore them."""

import collections
import itertools
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.video.reformatter import ColorRange, VideoReformatter

from srtf.data.listing import ImageFile, list_files, list_images, report_skipped
from srtf.data.pair_layouts import pair_across
from srtf.evaluation.options import EvaluateConfig, VideoProtocolOptions
from srtf.media.image.reading import IMAGE_SUFFIXES
from srtf.media.video import recompression
from srtf.media.video.decoding import deinterlaced, frames_in, open_decoder
from srtf.media.video.frames import planes_of
from srtf.media.video.reading import VIDEO_SUFFIXES
from srtf.media.video.timing import USUAL_FRAME_RATE, frame_rate
from srtf.utils.errors import UserError

Pair = tuple[av.VideoFrame, av.VideoFrame]  # The input, and the true frame.


def holds_videos(data: Path) -> bool:
    """Whether it is a video, or a folder or a list file with videos and no pictures."""
    if data.is_dir():
        return not list_files(data, IMAGE_SUFFIXES) and bool(list_files(data, VIDEO_SUFFIXES))
    return all(file.path.suffix.lower() in VIDEO_SUFFIXES for file in list_images(data))


def list_videos(config: EvaluateConfig) -> list[ImageFile]:
    """Each with its input, if there are --inputs."""
    files = list_images(config.data, VIDEO_SUFFIXES)
    if config.inputs is None:
        return files
    inputs = list_images(config.inputs, VIDEO_SUFFIXES)
    if len(files) == len(inputs) == 1:
        return [ImageFile(files[0].path, files[0].name, inputs[0].path)]
    pairs, problems = pair_across(files, inputs, config.data, config.inputs)
    report_skipped(config.data, problems, len(pairs))
    return pairs


def frame_pairs(file: ImageFile, scale: int, options: VideoProtocolOptions) -> Iterator[Pair]:
    """In 8-bit 4:2:0. The true frames are cropped to what an enlarged input covers."""
    truths = _frames(file.path, options.max_frames)
    if file.input_path:
        return _matched(file, _frames(file.input_path, options.max_frames), truths, scale)
    unit = 2 * scale  # 4:2:0 needs even sides.
    waiting: collections.deque[av.VideoFrame] = collections.deque()

    def noted() -> Iterator[av.VideoFrame]:
        for frame in truths:
            if min(frame.width, frame.height) < unit:
                raise UserError(
                    f"{file.path}: at {frame.width}x{frame.height}, it is too small to reduce "
                    f"x{scale}. Give a larger video."
                )
            waiting.append(_cropped(frame, frame.width // unit * unit, frame.height // unit * unit))
            yield waiting[-1]

    lows = recompression.resized(noted(), Fraction(1, scale))
    if options.crf is not None:
        lows = recompression.recompressed(lows, recompression.h264(options.crf), _rate(file.path))
    return ((low, waiting.popleft()) for low in lows)


def _frames(path: Path, limit: int) -> Iterator[av.VideoFrame]:
    converter, sizes = VideoReformatter(), set()
    with open_decoder(path) as decoder:
        for frame in itertools.islice(frames_in(deinterlaced(decoder.items())), limit or None):
            sizes.add((frame.width, frame.height))
            if len(sizes) > 1:
                raise UserError(f"{path}: its size changes on the way. Cut it into parts.")
            yield converter.reformat(
                frame, format=recompression.PIXEL_FORMAT, dst_color_range=ColorRange.MPEG
            )
        if not limit and (damage := decoder.damage.found()):
            raise UserError(f"{path}: {damage}. Get a whole copy, or give --max_frames.")


def _matched(
    file: ImageFile, lows: Iterator[av.VideoFrame], truths: Iterator[av.VideoFrame], scale: int
) -> Iterator[Pair]:
    for low, truth in itertools.zip_longest(lows, truths):
        if low is None or truth is None:
            raise UserError(
                f"{file.input_path}: it has {'more' if truth is None else 'fewer'} frames than "
                f"{file.path}. Give a reduction of the whole video, or --max_frames."
            )
        width, height = low.width * scale, low.height * scale
        if not (0 <= truth.width - width < scale and 0 <= truth.height - height < scale):
            raise UserError(
                f"{file.input_path}: it is {low.width}x{low.height}, but {file.path} is "
                f"{truth.width}x{truth.height}, which is not x{scale}. Give another model or input."
            )
        yield low, _cropped(truth, width, height)


def _cropped(frame: av.VideoFrame, width: int, height: int) -> av.VideoFrame:
    part = av.VideoFrame(width, height, frame.format.name)
    for new, old in zip(*map(planes_of, (part, frame)), strict=True):
        new[:] = old[: new.shape[0], : new.shape[1]]
    return part


def _rate(path: Path) -> Fraction:
    with open_decoder(path) as decoder:
        return (frame_rate(decoder.stream) or USUAL_FRAME_RATE).limit_denominator()
