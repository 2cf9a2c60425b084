"""What reducing and compressing do to a video, by FFmpeg's own scaler and encoders."""

import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from srtf.media.video.frames import planes_of
from srtf.media.video.timing import USUAL_FRAME_RATE

PIXEL_FORMAT = "yuv420p"
_GREY_CHROMA = 128


class Compression(NamedTuple):
    encoder: str
    decoder: str
    options: dict[str, str]


def h264(crf: float, preset: str = "medium") -> Compression:
    return Compression("libx264", "h264", {"crf": f"{crf:g}", "preset": preset})


def mpeg2(quantizer: int) -> Compression:
    """With a DVD's pattern of frames. `quantizer` is FFmpeg's -q:v, from 1 (best) to 31."""
    fixed = dict.fromkeys(("qmin", "qmax"), str(quantizer))
    return Compression("mpeg2video", "mpeg2video", {"g": "15", "bf": "2", **fixed})


def grey_frame(luma: np.ndarray) -> av.VideoFrame:
    """From a [height, width] uint8 plane."""
    frame = av.VideoFrame(luma.shape[1], luma.shape[0], PIXEL_FORMAT)
    for plane, values in zip(planes_of(frame), (luma, _GREY_CHROMA, _GREY_CHROMA), strict=True):
        plane[:] = values
    return frame


def resized(
    frames: Iterable[av.VideoFrame], factor: Fraction, kernel: str = "BICUBIC"
) -> Iterator[av.VideoFrame]:
    """As FFmpeg's scale filter does it. `kernel` is one of its flags, such as LANCZOS."""
    scaler = VideoReformatter()
    for frame in frames:
        width, height = int(frame.width * factor), int(frame.height * factor)
        yield scaler.reformat(frame, width, height, interpolation=kernel)


def recompressed(
    frames: Iterable[av.VideoFrame], codec: Compression, frame_rate: Fraction = USUAL_FRAME_RATE
) -> Iterator[av.VideoFrame]:
    """Frames of one even size, encoded and decoded again. A CRF's quality depends on the rate."""
    frames = iter(frames)
    if (first := next(frames, None)) is None:
        return
    encoder = av.VideoCodecContext.create(codec.encoder, "w")
    decoder = av.VideoCodecContext.create(codec.decoder, "r")
    assert isinstance(encoder, av.VideoCodecContext)
    assert isinstance(decoder, av.VideoCodecContext)
    encoder.height, encoder.width = first.height, first.width
    encoder.pix_fmt = PIXEL_FORMAT
    encoder.framerate = frame_rate
    encoder.time_base = 1 / frame_rate
    encoder.options = dict(codec.options)
    encoder.thread_count = decoder.thread_count = 1  # The result would depend on the machine.

    def packets() -> Iterator[av.Packet]:
        for number, frame in enumerate(itertools.chain([first], frames)):
            frame.pts, frame.time_base = number, 1 / frame_rate
            frame.pict_type = PictureType.NONE  # Or the encoder would obey the source's.
            yield from encoder.encode(frame)
        yield from encoder.encode(None)

    for packet in itertools.chain(packets(), [None]):
        yield from decoder.decode(packet)
