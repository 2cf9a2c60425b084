"""A network as the kernel takes it: a list of 3x3 convolutions, and the planes between them.

A plane is a [height, width, 16] image, so a pixel's channels fill one vector. A tensor is a list
of planes, and to concatenate tensors is to join their lists: nothing is copied. A plan holds no
size and nothing of the processor, and is stored as plain arrays.
"""

import dataclasses
import enum
import io
import math
from collections.abc import Sequence

import numpy as np

LANES = 16  # The channels of a plane.
MOST_PLANES = 64  # Of one tensor.
MOST_ADDENDS = 2
TILE = 4  # One tile is 4x4 outputs,
WINDOW = 6  # which come from 6x6 inputs.
GROUP = 24  # So many tiles go through all stages together, and stay in the cache meanwhile.
NO_PLANE = -1
# The kernel keeps a tile's 36 transformed values together, after one vector to spare.
TILE_STEP = (1 + WINDOW**2) * LANES
PLANE_STEP = GROUP * TILE_STEP


class Activation(enum.IntEnum):
    """Of y, the convolution with its bias, and of s, the sum of the layer's addends."""

    LEAKY = 0  # y + s, times the channel's slope where it is negative. A slope of 1 is none.
    SWISH = 1  # (y + s) * sigmoid(y + s)
    ATTENTION = 2  # (y + s) * (sigmoid(y) - 0.5), as in SPAN.


LAYER = np.dtype(
    [
        ("inputs", np.int64),  # Channels.
        ("outputs", np.int64),
        ("weights", np.int64),  # Where they start. See `packed_weights`.
        ("padding", np.int64),  # Zeros above and to the left of the sources.
        ("zoom", np.int64),  # The sources are first enlarged so many times, by repeating pixels.
        ("scale", np.int64),  # Its size, in multiples of the first layer's.
        ("activation", np.int64),
        ("addend_count", np.int64),
        ("sources", np.int32, MOST_PLANES),
        ("targets", np.int32, MOST_PLANES),  # The last layer has NO_PLANE, and writes the result.
        ("addends", np.int32, (MOST_ADDENDS, MOST_PLANES)),
        ("factors", np.float32, MOST_ADDENDS),  # Of the addends, or of the added picture.
    ],
    align=True,
)

# Where a plane lies in memory during one run. Steps count floats.
PLANE = np.dtype([(name, np.int64) for name in ("start", "height", "width", "pixel_step")])

# Where one channel of the last layer goes in the result, and where it finds the picture's value
# that it is added to: for the layer's first pixel, and the steps to the next row and column.
SUB_PIXEL = np.dtype(
    [
        (f"{image}_{part}", np.int64)
        for image in ("result", "picture")
        for part in ("start", "row_step", "pixel_step")
    ]
)

# An output of the prologue. Its sides are `scale` times the first layer's, plus `border`.
PICTURE = np.dtype([(name, np.int64) for name in ("channels", "scale", "border")])


@dataclasses.dataclass(frozen=True)
class NetworkPlan:
    """
    Attributes:
        prologue: an ONNX graph of the cheap steps before the convolutions, such as padding. It
            takes the model's input, and gives the pictures, channels last.
        pictures: PICTURE records. Their planes have the first numbers.
        plane_scales: the size of each further plane, in multiples of the first layer's.
        layers: LAYER records, in the order in which they run.
        weights: of all layers.
        shuffle: [rows, columns, channels], the last layer's channel for each value of the block
            of the result that one of its pixels becomes.
        added_picture: the number of the picture that is enlarged and added to the result, if any.
        limits: the least and the largest value of the result.
        channels_last: whether the model's output is.
    """

    prologue: bytes
    pictures: np.ndarray
    plane_scales: np.ndarray
    layers: np.ndarray
    weights: np.ndarray
    shuffle: np.ndarray
    added_picture: int | None
    limits: np.ndarray
    channels_last: bool

    def to_bytes(self) -> bytes:
        arrays = vars(self) | {"prologue": np.frombuffer(self.prologue, np.uint8)}
        if self.added_picture is None:
            del arrays["added_picture"]
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "NetworkPlan":
        fields = dict(np.load(io.BytesIO(content)))
        added_picture = fields.pop("added_picture", None)
        return cls(
            prologue=fields.pop("prologue").tobytes(),
            added_picture=None if added_picture is None else int(added_picture),
            channels_last=bool(fields.pop("channels_last")),
            **fields,
        )


class Layout:
    """Where a plan's planes and its result lie, for pictures of these [height, width, channels].

    Raises ValueError if they do not fit the plan, since the kernel itself checks nothing.
    """

    def __init__(self, plan: NetworkPlan, shapes: Sequence[tuple[int, ...]]) -> None:
        _, scale, border = plan.pictures[0].tolist()
        self.height, self.width = ((side - border) // scale for side in shapes[0][:2])
        expected = [
            (self.height * scale + border, self.width * scale + border, channels)
            for channels, scale, border in plan.pictures.tolist()
        ]
        if list(shapes) != expected or min(self.height, self.width) < 1:
            raise ValueError(f"the convolutions get the shapes {shapes}")

        self.floats = 0
        self.picture_starts = [self._reserve(math.prod(shape)) for shape in shapes]
        planes = [
            (start + index * LANES, height, width, channels)
            for start, (height, width, channels) in zip(self.picture_starts, shapes, strict=True)
            for index in range(count_planes(channels))
        ]
        for scale in plan.plane_scales.tolist():
            height, width = self.height * scale, self.width * scale
            planes.append((self._reserve(height * width * LANES), height, width, LANES))
        self.planes = np.array(planes, PLANE)
        self._place_result(plan, shapes)

    def _reserve(self, floats: int) -> int:
        """With a vector to spare, since the kernel reads a whole one at a picture's last pixel."""
        start = self.floats
        self.floats += (count_planes(floats) + 1) * LANES
        return start

    def _place_result(self, plan: NetworkPlan, shapes: Sequence[tuple[int, ...]]) -> None:
        block, _, channels = plan.shuffle.shape
        scale = block * int(plan.layers["scale"][-1])
        self.result_shape = self.height * scale, self.width * scale, channels
        images = {"result": (0, self.result_shape[1])}
        if plan.added_picture is not None:
            images["picture"] = (
                self.picture_starts[plan.added_picture],
                shapes[plan.added_picture][1],
            )
        self.sub_pixels = np.zeros(plan.shuffle.size, SUB_PIXEL)
        row, column, channel = np.indices(plan.shuffle.shape)
        for image, (start, width) in images.items():
            zoom = self.result_shape[1] // width
            pixel = row // zoom * width + column // zoom
            self.sub_pixels[f"{image}_start"][plan.shuffle] = start + pixel * channels + channel
            self.sub_pixels[f"{image}_row_step"] = block // zoom * width * channels
            self.sub_pixels[f"{image}_pixel_step"] = block // zoom * channels


def count_planes(channels: int) -> int:
    return -(-channels // LANES)


def scratch_size(inputs: int, outputs: int) -> int:
    """The floats that the kernel needs for a layer: two windows, the filters, and the tiles."""
    filters = count_planes(outputs) * inputs + 1
    return WINDOW**2 * (2 + filters) * LANES + count_planes(max(inputs, outputs)) * PLANE_STEP


def packed_weights(kernel: np.ndarray, bias: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The biases, the slopes, and [planes, inputs, 3, 3, 16] from [outputs, inputs, 3, 3]."""
    lacking = (0, -len(kernel) % LANES)
    kernel = np.pad(kernel, [lacking, (0, 0), (0, 0), (0, 0)])
    by_plane = np.moveaxis(kernel.reshape(-1, LANES, *kernel.shape[1:]), 1, -1)
    parts = [np.pad(bias, lacking), np.pad(slopes, lacking), by_plane.ravel()]
    return np.concatenate(parts, dtype=np.float32)
