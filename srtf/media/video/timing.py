"""A video's times: a clock that starts at zero and only rises, and excerpts cut by that clock."""

import dataclasses
import itertools
import math
from collections.abc import Collection, Iterable, Iterator
from fractions import Fraction

import av
from av.container import InputContainer
from av.stream import Stream
from av.video.stream import VideoStream

FrameOrPacket = av.VideoFrame | av.Packet  # A decoded picture, or a piece of another track.

PREROLL = 1  # Seconds of decoding before an excerpt. Deinterlacing needs the frame before.
_LONGEST_GAP = 10  # Seconds. Beyond this or the overlap, the clock has jumped.
_LONGEST_OVERLAP = Fraction(1, 2)
USUAL_FRAME_RATE = Fraction(25)
_ROUNDING = Fraction(1, 2000)  # Matroska counts milliseconds.
_LATEST_SOUND = 5  # Seconds by which a file's sound may lie behind its pictures.


def start_of(container: InputContainer) -> Fraction:
    """The time of the first picture or sound. A camcorder's clock may be hours in by then."""
    starts = [
        stream.start_time * stream.time_base
        for stream in (*container.streams.video[:1], *container.streams.audio)
        if stream.start_time is not None and stream.time_base
    ]
    return max(min(starts, default=Fraction(0)), Fraction(0))


def frame_rate(stream: VideoStream) -> Fraction | None:
    """The mean rate, unless it is absurd, as in DV and in files whose timestamps repeat."""
    mean, guessed = stream.average_rate, stream.guessed_rate
    if not mean or (guessed and mean > 2 * guessed):
        return guessed
    return mean


def stated_seconds(stream: VideoStream) -> Fraction:
    """How long the header says that it lasts, or 0."""
    assert isinstance(stream.container, InputContainer)
    if stream.duration and stream.time_base:
        return stream.duration * stream.time_base
    return Fraction(max(stream.container.duration or 0, 0), av.time_base)


def may_jump(container: InputContainer) -> bool:
    """Broadcasts and DVDs may begin, end and be joined anywhere."""
    return av.format.Flags.ts_discont in av.format.Flags(container.format.flags)


def lacks_presentation_times(stream: Stream) -> bool:
    """These formats time their packets in the order of decoding, which is not that of showing."""
    return stream.container.format.name in ("avi", "asf")


def from_zero(packets: Iterable[av.Packet], container: InputContainer) -> Iterator[av.Packet]:
    """Moves all tracks alike, and closes the jumps where MPEG recordings were joined."""
    closes_jumps = may_jump(container)
    latest = -start_of(container)
    offsets: dict[int, Fraction] = {}
    ends: dict[int, Fraction] = {}
    for packet in packets:
        track = packet.stream_index
        if closes_jumps and packet.dts is not None and packet.stream.type != "subtitle":
            time = packet.dts * packet.time_base
            now = max(ends.values(), default=time + latest)
            least = ends.get(track, now - _LONGEST_GAP) - _LONGEST_OVERLAP
            # A track follows the one that met the jump first, which keeps them in sync.
            known = (offsets.get(track, latest), latest)
            fitting = [shift for shift in known if least <= time + shift <= now + _LONGEST_GAP]
            if not fitting:
                latest = now - time
            offsets[track] = fitting[0] if fitting else latest
            ends[track] = time + offsets[track] + (packet.duration or 0) * packet.time_base
        ticks = round(offsets.get(track, latest) / packet.time_base)
        packet.pts = None if packet.pts is None else packet.pts + ticks
        packet.dts = None if packet.dts is None else packet.dts + ticks
        yield packet


def with_rising_times(
    items: Iterable[FrameOrPacket], stream: VideoStream
) -> Iterator[FrameOrPacket]:
    """Gives every frame a duration, and a time that is later than the one before it."""
    rate = stream.guessed_rate or stream.average_rate or USUAL_FRAME_RATE
    time_base = stream.time_base or 1 / rate
    period = max(round(1 / (rate * time_base)), 1)
    millisecond = math.ceil(1 / (1000 * time_base))  # Matroska tells no closer times apart.
    uses_dts = lacks_presentation_times(stream)
    previous = shown = None
    expected = 0
    for item in items:
        if isinstance(item, av.VideoFrame):
            time = item.pts
            if uses_dts:  # A frame leaves the decoder some packets after its own.
                delay = stream.codec_context.reorder_depth * period
                time = None if item.dts is None else max(item.dts - delay, 0)
            wanted = expected if time is None or time == previous else time
            if shown is not None and wanted <= shown:
                wanted = shown + millisecond
            item.pts = shown = wanted
            item.duration = period if uses_dts else item.duration or period
            item.time_base = time_base
            previous = time
            expected = shown + item.duration
        yield item


@dataclasses.dataclass(frozen=True)
class Excerpt:
    """In seconds. It begins with the first frame at or after `start`."""

    start: Fraction = Fraction(0)
    duration: Fraction | None = None

    @property
    def is_whole(self) -> bool:
        return not self.start and self.duration is None

    def seconds_of(self, whole: Fraction) -> Fraction:
        rest = max(whole - self.start, Fraction(0))
        return rest if self.duration is None else min(rest, self.duration)


class Cut:
    """One pass, which moves the excerpt to time zero and notes where it lay."""

    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt = excerpt
        self.origin = Fraction(0)
        self.end: Fraction | None = None
        self.has_left_a_rest = False

    def of(
        self, items: Iterator[FrameOrPacket], sound_tracks: Collection[int]
    ) -> Iterator[FrameOrPacket]:
        start, duration = self.excerpt.start, self.excerpt.duration
        if self.excerpt.is_whole:
            yield from items
            return
        early: list[FrameOrPacket] = []
        for first in items:
            if isinstance(first, av.VideoFrame) and _time(first) >= start - _ROUNDING:
                break
            if isinstance(first, av.Packet) and not (start and _is_over(first, start)):
                early.append(first)
        else:
            return
        self.origin = _time(first) if start else Fraction(0)
        self.end = None if duration is None else _time(first) + duration - _ROUNDING
        for item in self._until_end(itertools.chain(early, [first], items), set(sound_tracks)):
            if not start or self._moved(item):
                yield item

    def _until_end(
        self, items: Iterable[FrameOrPacket], playing: set[int]
    ) -> Iterator[FrameOrPacket]:
        is_past = False
        for item in items:
            if self.end is None:
                yield item
                continue
            is_inside = not is_past if item.pts is None else _time(item) < self.end
            if is_inside:
                yield item
            elif isinstance(item, av.Packet):
                playing.discard(item.stream_index)
            elif not playing or _time(item) > self.end + _LATEST_SOUND:
                self.has_left_a_rest = True
                return
            else:
                is_past = True

    def _moved(self, item: FrameOrPacket) -> bool:
        """Whether it belongs to the excerpt. A subtitle that shows at the start is shortened."""
        if item.pts is None or not item.time_base:
            return True
        item.pts -= round(self.origin / item.time_base)
        if isinstance(item, av.VideoFrame):
            return True
        if item.stream.type == "subtitle" and item.pts < 0 < item.pts + (item.duration or 0):
            item.duration = item.pts + (item.duration or 0)
            item.pts = 0
        item.dts = item.pts
        return item.pts >= 0


def from_key_frame(
    packets: Iterator[av.Packet], stream: VideoStream, start: Fraction
) -> Iterator[av.Packet]:
    """Leaves out the packets that showing the video from `start` on does not need."""
    if start <= PREROLL:
        yield from packets
        return
    held: list[av.Packet] = []
    for packet in packets:
        is_picture = packet.stream_index == stream.index
        time = packet.dts if packet.pts is None else packet.pts
        if is_picture and time is not None and time * packet.time_base > start - PREROLL:
            held.append(packet)
            break
        if is_picture and time is not None and packet.is_keyframe:
            held = [other for other in held if other.stream_index != stream.index]
        if is_picture or not _is_over(packet, start):
            held.append(packet)
    yield from itertools.chain(held, packets)


def _time(item: FrameOrPacket) -> Fraction:
    return (item.pts or 0) * (item.time_base or Fraction(0))


def _is_over(packet: av.Packet, time: Fraction) -> bool:
    return _time(packet) + (packet.duration or 0) * packet.time_base <= time
