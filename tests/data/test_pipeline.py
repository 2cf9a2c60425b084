import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srtf import UserError
from srtf.data import pipeline, sources
from srtf.data.pipeline import fixed_batches, training_batches
from srtf.data.sources import ShuffledOrder, Source


class Numbered(Source):
    def __init__(self, counts, item_bytes=1):
        self.counts, self.item_bytes = np.array(counts), item_bytes

    def example(self, item, index, rng):
        image = np.arange(4, dtype=np.float32).reshape(2, 2, 1)
        return {"id": np.float32(100 * item + index), "image": image, "twin": image + 1}


def take(batches, count, name="id"):
    return np.concatenate([batch[name] for batch in itertools.islice(batches, count)])


@given(st.lists(st.integers(1, 6), min_size=1, max_size=12), st.integers(0, 99), st.booleans())
def test_each_epoch_visits_every_example_once(counts, seed, streams):
    order = ShuffledOrder(Numbered(counts, sources.SHUFFLE_BYTES / 2 if streams else 1), seed)
    everything = [(item, index) for item, count in enumerate(counts) for index in range(count)]
    for epoch in range(2):
        assert (
            sorted(order[epoch * sum(counts) + offset] for offset in range(sum(counts)))
            == everything
        )


def test_a_set_larger_than_memory_loads_each_item_once_an_epoch(monkeypatch):
    monkeypatch.setattr(sources, "SHUFFLE_BYTES", 10 * 1000)
    loads = []
    load = sources.cached_in_memory(
        lambda item: loads.append(item) or {"a": np.zeros(1000, np.uint8)}
    )
    order = ShuffledOrder(Numbered([30] * 200, item_bytes=1000), seed=0)
    items = [order[position][0] for position in range(6000)]
    for item in items:
        load(item)
    assert sorted(loads) == list(range(200))
    assert len(set(items[3000:3016])) > 5  # A batch still mixes images.
    load(items[0])
    assert len(loads) == 201  # The first was not kept.


def test_batches_made_in_groups_equal_those_made_one_by_one(monkeypatch):
    def stream():
        return take(training_batches(Numbered([4, 5, 2]), 3, "flip_turn", 1, 6), 40, "image")

    grouped = stream()
    monkeypatch.setattr(pipeline, "_SMALL_BATCH_BYTES", 0)
    np.testing.assert_array_equal(grouped, stream())


def test_data_follows_from_the_seed_and_the_position():
    def stream(seed, start, name):
        return take(training_batches(Numbered([4, 5, 2]), 3, "flip_turn", seed, start), 10, name)

    for name in ("id", "image"):
        np.testing.assert_array_equal(stream(1, 0, name)[12:], stream(1, 12, name)[:18])
        assert not np.array_equal(stream(1, 0, name), stream(2, 0, name))


@pytest.mark.parametrize(("augment", "count"), [("none", 1), ("flip", 2), ("flip_turn", 8)])
def test_augmentation_draws_its_orientations_and_turns_a_pair_alike(augment, count):
    batch = next(iter(training_batches(Numbered([1]), 100, augment, 0, 0)))
    image = np.arange(4).reshape(2, 2)
    allowed = [np.rot90(side, turns) for turns in range(4) for side in (image, image[:, ::-1])]
    seen = {tuple(example.ravel()) for example in batch["image"].numpy()}
    assert seen == {tuple(example.ravel()) for example in allowed[:count]}
    np.testing.assert_array_equal(batch["twin"], batch["image"] + 1)


def test_fixed_batches_give_everything_or_an_even_sample():
    assert take(fixed_batches(Numbered([2, 3]), 2), 9).tolist() == [0, 1, 100, 101, 102]
    assert take(fixed_batches(Numbered([4, 4]), 3, limit=4), 9).tolist() == [0, 2, 100, 102]


def test_an_error_in_a_worker_keeps_its_message():
    class Vanishing(Numbered):
        def example(self, item, index, rng):
            if item:
                raise UserError("b.png: gone")
            return super().example(item, index, rng)

    with pytest.raises(UserError, match=r"^b\.png: gone$"):
        list(fixed_batches(Vanishing([1, 1]), 1))
