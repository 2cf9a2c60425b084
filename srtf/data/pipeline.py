"""tf.data pipelines over a `Source`."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from srtf.data.sources import Example, ShuffledOrder, Source
from srtf.errors import UserError
from srtf.media.pixels import oriented

_ORIENTATIONS = {"none": 1, "flip": 2, "flip_turn": 8}
# Enough batches ahead to hide the decoding of a large image behind short steps.
_PREFETCH = 16
_PARALLEL_BATCHES = 4


class Batches:
    """Batches of float32 tensors, made in parallel, in a fixed order and ahead of time."""

    def __init__(
        self, numbers: tf.data.Dataset, make: Callable[[int], Example], like: Example
    ) -> None:
        self._error: UserError | None = None

        def arrays(number: np.int64) -> list[np.ndarray]:
            try:
                batch = make(int(number))
            except UserError as error:  # TensorFlow would bury the message in one of its own.
                self._error = error
                raise
            return [batch[name] for name in like]

        def tensors(number: tf.Tensor) -> dict[str, tf.Tensor]:
            values = tf.numpy_function(arrays, [number], [tf.float32] * len(like))
            return {
                name: tf.ensure_shape(value, (None, *like[name].shape))
                for name, value in zip(like, values, strict=True)
            }

        self._dataset = numbers.map(tensors, _PARALLEL_BATCHES, deterministic=True).prefetch(
            _PREFETCH
        )

    def __iter__(self) -> Iterator[dict[str, tf.Tensor]]:
        try:
            yield from self._dataset
        except tf.errors.OpError:
            if self._error:
                raise self._error from None
            raise


def training_batches(
    source: Source, batch_size: int, augment: str, seed: int, start: int, rows: range | None = None
) -> Batches:
    """Endless batches from example number `start`. An example follows from its number and seed.

    Each gains "random", a uniform number for its losses that does not depend on the replicas.
    With `rows`, only those of each batch are loaded.
    """
    order = ShuffledOrder(source, seed)

    def example(position: int) -> Example:
        rng = np.random.default_rng([seed, position, 2])
        orientation = int(rng.integers(_ORIENTATIONS[augment]))
        arrays = source.example(*order[position], rng)
        turned = {
            name: oriented(a, orientation) if a.ndim == 3 else a for name, a in arrays.items()
        }
        return turned | {"random": rng.random((), np.float32)}

    def batch(first: int) -> Example:
        return _stack([example(first + row) for row in rows or range(batch_size)])

    return Batches(tf.data.Dataset.counter(start, batch_size), batch, like=example(start))


def fixed_batches(source: Source, batch_size: int, limit: int | None = None) -> Batches:
    """One pass over the fixed examples, or over `limit` of them evenly spaced."""
    count = min(limit or len(source), len(source))
    items, indices = source.locate(np.arange(count) * len(source) // count)

    def example(number: int) -> Example:
        arrays = source.example(int(items[number]), int(indices[number]), None)
        return arrays | {"random": np.random.default_rng(number).random((), np.float32)}

    def batch(first: int) -> Example:
        return _stack([example(number) for number in range(first, min(first + batch_size, count))])

    return Batches(tf.data.Dataset.range(0, count, batch_size), batch, like=example(0))


def _stack(examples: Sequence[Example]) -> Example:
    return {name: np.stack([example[name] for example in examples]) for name in examples[0]}
