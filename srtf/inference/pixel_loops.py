"""The pixel-by-pixel loops, written for XLA. Each computes every activation once.

A loop takes a prior, a context [batch, h, w, channels] and uniform noise [batch, h, w, 3], and
returns pixels [batch, h, w, 3]. All shapes are static.
"""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from srtf.networks.pixel_heads import ColourHead
from srtf.networks.priors import GatedPrior, MaskedPrior, Taps, gate

# Features, context and noise of some rows to their pixels.
Draw = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]


@dataclasses.dataclass(frozen=True)
class _Dense:
    """A convolution as a matrix product, with its weights read once, before the loop."""

    matrix: tf.Tensor
    bias: tf.Tensor

    @classmethod
    def of(cls, taps: Taps) -> "_Dense":
        return cls(taps.matrix(), tf.convert_to_tensor(taps.bias))

    def __call__(self, *taps: tf.Tensor) -> tf.Tensor:
        return tf.concat(taps, axis=-1) @ self.matrix + self.bias


def raster_loop(
    prior: GatedPrior, head: ColourHead, draw: Draw, context: tf.Tensor, noise: tf.Tensor
) -> tf.Tensor:
    """The vertical stack once a row, then the horizontal stack on cached left neighbours."""
    batch, height, width, _ = noise.shape
    left = _Dense.of(prior.left)
    horizontal, links, outputs = (
        [_Dense.of(t) for t in ts] for ts in (prior.horizontal, prior.links, prior.outputs)
    )
    above, *vertical = (
        (t.window_kernel(), tf.convert_to_tensor(t.bias)) for t in (prior.above, *prior.vertical)
    )

    def convolve(rows: Sequence[tf.Tensor], kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
        """Rows are [width, batch, channels], so that a pixel's batch is contiguous."""
        reach = kernel.shape[1] // 2
        stacked = tf.concat(rows, axis=-1)[None]
        along_width = tf.reshape(
            tf.transpose(kernel, [1, 0, 2, 3]), (kernel.shape[1], 1, -1, kernel.shape[-1])
        )
        return (
            tf.nn.conv2d(stacked, along_width, 1, [[0, 0], [reach, reach], [0, 0], [0, 0]])[0]
            + bias
        )

    def draw_row(y: tf.Tensor, image: tf.TensorArray, seen_rows: list, upper_rows: list) -> tuple:
        first = upper = convolve(seen_rows, *above)
        from_above, next_upper_rows = [], []
        for block, earlier in enumerate(upper_rows):
            before_gate = convolve([*earlier, upper], *vertical[block])
            next_upper_rows.append([earlier[1], upper])
            upper = gate(before_gate)
            from_above.append(
                tf.reshape(
                    links[block](tf.reshape(before_gate, (width * batch, -1))), (width, batch, -1)
                )
            )
        row_context, row_noise = (
            tf.transpose(tf.gather(t, y, axis=1), [1, 0, 2]) for t in (context, noise)
        )
        bias = head.prior_bias(row_context)
        first = first if bias is None else first + bias

        def draw_pixel(x: tf.Tensor, row: tf.TensorArray, seen: list, neighbours: list) -> tuple:
            features, next_neighbours = tf.gather(first, x) + left(*seen), []
            for block, earlier in enumerate(neighbours):
                mixed = horizontal[block](*earlier, features) + tf.gather(from_above[block], x)
                next_neighbours.append([earlier[1], features])
                features += outputs[block](gate(mixed))
            here = tf.gather(row_context, x)
            pixel = draw(features, here, tf.gather(row_noise, x))
            return (
                x + 1,
                row.write(x, pixel),
                [*seen[1:], head.encode(pixel, here)],
                next_neighbours,
            )

        start = _zeros((batch,), prior)
        row = _repeat(width, draw_pixel, (batch, 3), *start)
        return (
            y + 1,
            image.write(y, row),
            [*seen_rows[1:], head.encode(row, row_context)],
            next_upper_rows,
        )

    image = _repeat(height, draw_row, (width, batch, 3), *_zeros((width, batch), prior))
    return tf.transpose(image, [2, 0, 1, 3])


def diagonal_loop(
    prior: MaskedPrior, head: ColourHead, draw: Draw, context: tf.Tensor, noise: tf.Tensor
) -> tf.Tensor:
    """Draws pixel (y, x) at step x + skew * y, together with the rest of its diagonal.

    Only a few rows are under way at any step, so row y runs in lane y mod lanes. The neighbour at
    offset (dy, dx) is then what lane + dy held -(dx + skew * dy) steps ago.
    """
    batch, height, width, _ = noise.shape
    reach = prior.first.columns[1]
    skew = reach + 1
    lanes = -(-(width + reach) // skew)  # A lane idles between rows, which pads them with zeros.
    y, x = np.divmod(np.arange(height * width), width)
    step_of, lane_of = x + skew * y, y % lanes
    position = np.full((step_of.max() + 1, lanes), -1)
    position[step_of, lane_of] = y * width + x
    inside = tf.constant((position >= 0).repeat(batch, axis=1)[..., None], tf.float32)
    context, noise = (
        tf.transpose(tf.reshape(t, (batch, height * width, -1)), [1, 0, 2])
        for t in (context, noise)
    )
    dense = {taps: _Dense.of(taps) for taps in (prior.first, *prior.masked, *prior.outputs)}

    def age(offset: tuple[int, int]) -> int:
        return -(offset[1] + skew * offset[0])

    def convolve(taps: Taps, by_age: Sequence[tf.Tensor | None]) -> tf.Tensor:
        return dense[taps](*(tf.roll(by_age[age(o)], -o[0] * batch, axis=0) for o in taps.offsets))

    def draw_diagonal(
        step: tf.Tensor, diagonals: tf.TensorArray, seen: list, histories: list
    ) -> tuple:
        places, is_inside = tf.gather(position.clip(0), step), tf.gather(inside, step)
        here, uniform = (
            tf.reshape(tf.gather(t, places), (lanes * batch, -1)) for t in (context, noise)
        )
        features, bias = convolve(prior.first, [None, *seen]), head.prior_bias(here)
        features, next_histories = features if bias is None else features + bias, []
        for masked, output, history in zip(prior.masked, prior.outputs, histories, strict=True):
            by_age = [features * is_inside, *history]
            next_histories.append(by_age[:-1])
            features += dense[output](gate(convolve(masked, by_age)))
        pixels = draw(features, here, uniform)
        next_seen = [head.encode(pixels, here) * is_inside, *seen[:-1]]
        return step + 1, diagonals.write(step, pixels), next_seen, next_histories

    def blank(taps: Taps) -> list[tf.Tensor]:
        return [tf.zeros((lanes * batch, taps.kernel.shape[1]))] * max(map(age, taps.offsets))

    start = blank(prior.first), [blank(taps) for taps in prior.masked]
    diagonals = _repeat(len(position), draw_diagonal, (lanes * batch, 3), *start)
    pixels = tf.gather(tf.reshape(diagonals, (-1, batch, 3)), step_of * lanes + lane_of)
    return tf.reshape(tf.transpose(pixels, [1, 0, 2]), (batch, height, width, 3))


def _zeros(shape: tuple[int, ...], prior: GatedPrior) -> tuple[list, list]:
    """What lies before the image's edge: three pixels, and two features for each block."""
    features = tf.zeros((*shape, prior.filters))
    return [tf.zeros((*shape, 3))] * 3, [[features, features] for _ in range(prior.blocks)]


def _repeat(
    count: int, body: Callable[..., tuple], shape: tuple[int, ...], *state: list
) -> tf.Tensor:
    """Runs body(index, results, *state) `count` times, and stacks the results."""
    results = tf.TensorArray(tf.float32, count, element_shape=shape)
    return tf.while_loop(lambda index, *_: index < count, body, (0, results, *state))[1].stack()
