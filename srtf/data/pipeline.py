"""tf.data pipelines over an `ExampleSource`. Once its files are decoded, only WebP needs Python.

An example follows from the seed and its position in the stream alone: not from the batch size,
the number of replicas, or where the run began.
"""

import ctypes
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from srtf.data import sources
from srtf.data.cropping import NUMBERS_PER_EXAMPLE, Cropper, Packed, RandomNumbers
from srtf.data.datasets import DatasetPairs
from srtf.data.sources import BadFiles, Example, ExampleSource
from srtf.utils.errors import UserError
from srtf.utils.threads import ThreadPool

NamedTensors = dict[str, tf.Tensor]

STREAM_VERSION = 2  # Raise it when a seed comes to give other examples.

_ORIENTATIONS = {"none": 1, "flip": 2, "flip_turn": 8}
_BLOCK = 64  # The positions whose random numbers one operation draws.
_CHUNK_PIXELS = 1 << 21  # Examples are cut about this many pixels at a time.
_SHUFFLE_ROUNDS = 12
_WINDOWS_IN_MEMORY = 4  # The one in use, the next, and the copies made in packing it.
_ENDLESS = 2**62

traced = tf.autograph.experimental.do_not_convert  # Nothing here needs AutoGraph's slow rewriting.


class ItemWindow(NamedTuple):
    """Decoded items, and the positions of the stream whose examples come from them."""

    images: dict[str, Packed]
    ends: tf.Tensor  # The examples in the items up to and with each one.
    counts: tf.Tensor  # The examples that each really has, since it may stand in for a bad one.
    skipped: tf.Tensor  # The source's examples before the first item, if the items are in order.
    first: tf.Tensor
    end: tf.Tensor


def training_batches(
    source: ExampleSource | DatasetPairs,
    batch_size: int,
    augment: str,
    seed: int,
    start: int,
    rows: range | None = None,
    bad_files: BadFiles | None = None,
) -> tf.data.Dataset:
    """Endless batches from position `start`. With `rows`, only those of each batch are cut.

    Beside its images, an example has a uniform number, "random", and a "seed" for its losses.
    """
    own = rows or range(batch_size)

    def is_own(positions: tf.Tensor) -> tf.Tensor:
        row = (positions - start) % batch_size
        return (positions >= start) & (row >= own.start) & (row < own.stop)

    if isinstance(source, DatasetPairs):
        numbered = source.examples.repeat().enumerate().filter(traced(lambda n, _: is_own(n)))
        return _batched(numbered, seed, len(own), drop_remainder=True)

    def shuffled(window: ItemWindow, positions: tf.Tensor) -> tf.Tensor:
        length = window.ends[-1]
        offsets = (positions - window.first) % length
        epoch_starts = positions - offsets
        keys = tf.stack([0 * positions + seed, epoch_starts, epoch_starts // 2**32], axis=1)
        return tf.raw_ops.RandomIndexShuffle(
            index=offsets,
            seed=tf.cast(keys, tf.uint32),
            max_index=length - 1,
            rounds=_SHUFFLE_ROUNDS,
        )

    windows = WindowLoader(source, bad_files or BadFiles()).shuffled(seed, start)
    chunks = _chunks(
        source,
        windows,
        shuffled,
        seed=seed,
        orientations=_ORIENTATIONS[augment],
        start=start,
        is_own=is_own,
    )
    return prefetched(chunks.rebatch(len(own), drop_remainder=True))


def fixed_batches(
    source: ExampleSource | DatasetPairs,
    batch_size: int,
    limit: int | None = None,
    bad_files: BadFiles | None = None,
) -> tf.data.Dataset:
    """One pass over the fixed examples, or over `limit` of them evenly spaced."""
    if isinstance(source, DatasetPairs):
        numbered = source.examples.take(limit or -1).enumerate()
        return _batched(numbered, seed=0, size=batch_size, drop_remainder=False)
    count = min(limit or len(source), len(source))

    def spaced(window: ItemWindow, positions: tf.Tensor) -> tf.Tensor:
        return positions * len(source) // count - window.skipped

    windows = WindowLoader(source, bad_files or BadFiles()).in_order(count)
    return prefetched(_chunks(source, windows, spaced).rebatch(batch_size))


def spread_sample(batches: tf.data.Dataset, size: int) -> NamedTensors:
    """At most `size` examples from all over one pass: those with the lowest "random" numbers."""
    kept: list[NamedTensors] = []
    for batch in batches:
        both = {name: np.concatenate([b[name] for b in (*kept, batch)]) for name in batch}
        rows = np.sort(np.argsort(both["random"])[:size])
        kept = [{name: values[rows] for name, values in both.items()}]
    return {name: tf.constant(values) for name, values in kept[0].items()}


def _chunks(
    source: ExampleSource,
    windows: tf.data.Dataset,
    example_at: Callable[[ItemWindow, tf.Tensor], tf.Tensor],
    seed: int | None = None,
    orientations: int = 1,
    start: int = 0,
    is_own: Callable[[tf.Tensor], Any] = lambda _: True,
) -> tf.data.Dataset:
    """The windows' examples, a few at a time. Without a `seed`, they are the fixed ones."""
    size = min(_BLOCK, 2 ** max((_CHUNK_PIXELS // source.example_pixels).bit_length() - 1, 0))

    def positions_in(window: ItemWindow, chunk: tf.Tensor) -> tf.Tensor:
        positions = chunk * size + tf.range(size, dtype=tf.int64)
        is_inside = (positions >= window.first) & (positions < window.end)
        return tf.boolean_mask(positions, is_inside & is_own(positions))

    def cut(window: ItemWindow, positions: tf.Tensor) -> NamedTensors:
        numbers = example_at(window, positions)
        items = tf.searchsorted(window.ends, numbers, side="right")
        indices = numbers - tf.gather(tf.pad(window.ends, [[1, 0]]), items)
        indices = tf.cast(indices % tf.gather(window.counts, items), tf.int32)
        key = tf.stack([tf.constant(seed or 0, tf.int64), positions[0] // _BLOCK])
        table = tf.random.stateless_uniform((_BLOCK, NUMBERS_PER_EXAMPLE), key)
        random = RandomNumbers(tf.gather(table, positions % _BLOCK))
        orientation = random.below(orientations)
        cropper = Cropper(
            window.images,
            items,
            indices,
            random,
            is_random=seed is not None,
            orientation=orientation if orientations > 1 else None,
            can_turn=orientations > 4,
        )
        return {"random": random.uniform(), "seed": random.seeds()} | source.cut(cropper)

    def of_window(window: ItemWindow) -> tf.data.Dataset:
        chunks = tf.data.Dataset.range(
            tf.maximum(window.first, start) // size, -(-window.end // size)
        )
        return (
            chunks.map(traced(lambda chunk: positions_in(window, chunk)))
            .filter(traced(lambda positions: tf.size(positions) > 0))
            .map(
                traced(lambda positions: cut(window, positions)),
                tf.data.AUTOTUNE,
                deterministic=True,
            )
        )

    return windows.flat_map(traced(of_window))


def _batched(
    numbered: tf.data.Dataset, seed: int, size: int, drop_remainder: bool
) -> tf.data.Dataset:
    def with_random_numbers(position: tf.Tensor, example: NamedTensors) -> NamedTensors:
        key = tf.stack([tf.constant(seed, tf.int64), position])
        random = RandomNumbers(tf.random.stateless_uniform((1, 3), key))
        return example | {"random": random.uniform()[0], "seed": random.seeds()[0]}

    return prefetched(numbered.map(traced(with_random_numbers)).batch(size, drop_remainder))


def prefetched(batches: tf.data.Dataset) -> tf.data.Dataset:
    options = tf.data.Options()
    # Rewriting the pipeline's graph takes longer than a short run, and finds nothing to gain.
    options.experimental_optimization.apply_default_optimizations = False
    # Without its tuning thread, AUTOTUNE takes all cores. On a busy machine that thread can hold
    # up the end of an iterator for a minute.
    options.autotune.enabled = False
    # Chunks are cut side by side. Splitting each small operation too would double its cost.
    options.threading.max_intra_op_parallelism = 1
    return batches.prefetch(tf.data.AUTOTUNE).with_options(options)


class WindowLoader:
    """Decodes a source's items into tensors: all of them, or a window of them at a time."""

    def __init__(self, source: ExampleSource, bad_files: BadFiles) -> None:
        self._source = source
        self._bad_files = bad_files
        self._fits = source.item_bytes * len(source.counts) <= sources.MEMORY_BYTES
        size = sources.MEMORY_BYTES / _WINDOWS_IN_MEMORY / source.item_bytes
        self._count = 1 if self._fits else -(-len(source.counts) // max(int(size), 1))
        self._substitute = self._first_good_item()

    def shuffled(self, seed: int, start: int) -> tf.data.Dataset:
        """Endless windows from position `start` on. An epoch decodes each item once."""
        counts = self._source.counts
        length = len(self._source)
        if self._fits:
            return tf.data.Dataset.from_tensors(self._window(np.arange(len(counts)), 0, _ENDLESS))

        def windows() -> Iterator[ItemWindow]:
            for epoch in itertools.count(start // length):
                order = np.random.default_rng([seed, epoch]).permutation(len(counts))
                end = epoch * length
                for items in np.array_split(order, self._count):
                    first, end = end, end + int(counts[items].sum())
                    if end > start:
                        yield self._window(items, first, end)

        return self._ahead(windows)

    def in_order(self, examples: int) -> tf.data.Dataset:
        """Windows for one pass, in which position p is example p * len(source) // `examples`."""
        counts = self._source.counts
        length = len(self._source)
        ends = np.cumsum(counts)
        needed = np.zeros(len(counts), bool)
        needed[np.searchsorted(ends, np.arange(examples) * length // examples, "right")] = True

        def windows() -> Iterator[ItemWindow]:
            for items in np.array_split(np.arange(len(counts)), self._count):
                skipped = int(ends[items[0]] - counts[items[0]])
                first, end = (-(-n * examples // length) for n in (skipped, int(ends[items[-1]])))
                yield self._window(items, first, end, skipped, needed[items])

        if self._fits:
            return tf.data.Dataset.from_tensors(next(windows()))
        return self._ahead(windows)

    def _ahead(self, windows: Callable[[], Iterator[ItemWindow]]) -> tf.data.Dataset:
        def spec(tensor: tf.Tensor) -> tf.TensorSpec:
            return tf.TensorSpec((None, *tensor.shape[1:])[: tensor.ndim], tensor.dtype)

        like = self._window(np.zeros(1, int), 0, 0, needed=np.zeros(1, bool))
        signature = tf.nest.map_structure(spec, like)
        return tf.data.Dataset.from_generator(windows, output_signature=signature).prefetch(1)

    def _window(
        self,
        items: np.ndarray,
        first: int,
        end: int,
        skipped: int = 0,
        needed: np.ndarray | None = None,
    ) -> ItemWindow:
        wanted = items if needed is None else items[needed]
        with ThreadPool() as pool:
            loaded = dict(zip(wanted, pool.map(self._load, wanted.tolist()), strict=True))
        numbers, examples = zip(
            *(loaded.get(item, self._substitute) for item in items), strict=True
        )
        images = {name: _packed([arrays[name] for arrays in examples]) for name in examples[0]}
        del loaded, examples  # Before TensorFlow makes its copy, which would be the third.
        _return_freed_memory()
        images = tf.nest.map_structure(tf.constant, images)
        counts = self._source.counts
        return ItemWindow(
            images,
            ends=tf.constant(np.cumsum(counts[items]), tf.int64),
            counts=tf.constant(counts[list(numbers)], tf.int64),
            skipped=tf.constant(skipped, tf.int64),
            first=tf.constant(first, tf.int64),
            end=tf.constant(end, tf.int64),
        )

    def _load(self, item: int) -> tuple[int, Example]:
        """A bad item is tried again in the next epoch, as the fault may pass."""
        try:
            return item, self._source.load(item)
        except UserError as error:
            self._bad_files.add(error)
            return self._substitute

    def _first_good_item(self) -> tuple[int, Example]:
        for item in range(len(self._source.counts)):
            try:
                return item, self._source.load(item)
            except UserError as error:
                last = error
                self._bad_files.add(error)
                self._bad_files.check()
        raise last


def _packed(images: list[np.ndarray]) -> Packed:
    """Still in NumPy. An image that stands in for several is stored once."""
    distinct = {id(image): image for image in images}
    sizes = [image.shape[0] * image.shape[1] for image in distinct.values()]
    firsts = dict(zip(distinct, np.cumsum([0, *sizes]), strict=False))
    pixels = np.concatenate([image.reshape(-1, image.shape[-1]) for image in distinct.values()])
    layout = [(firsts[id(image)], *image.shape[:2]) for image in images]
    return Packed(pixels, np.array(layout, np.int32))


def _return_freed_memory() -> None:
    """glibc keeps freed memory for the thread that took it, so each loader would hoard a window."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)  # musl has none.
