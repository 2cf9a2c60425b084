import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from srtf.engine.replicas import make_strategy, rows_to_run, share_out


@given(st.integers(1, 20), st.integers(1, 3))
def test_each_example_counts_once_and_equally(size, replicas):
    strategy = make_strategy(replicas)
    parts = share_out(strategy, {"row": tf.range(size)})
    total = np.zeros(size)
    for part in strategy.experimental_local_results(parts):
        assert len(part.weights) > 0
        total[part.batch["row"].numpy()] += part.weights.numpy()
    np.testing.assert_allclose(total, 1 / size, rtol=1e-6)


@given(st.integers(1, 200), st.integers(1, 8), st.integers(1, 8))
def test_workers_load_just_what_their_replicas_run(size, workers, local):
    replicas = workers * local
    shards = [rows_to_run(size, replicas, worker * local, local) for worker in range(workers)]
    for worker, shard in enumerate(shards):
        runs = [rows_to_run(size, replicas, worker * local + index) for index in range(local)]
        assert set(shard) == {row for run in runs for row in run}
    if size >= replicas:
        assert [row for shard in shards for row in shard] == list(range(size))
        assert max(map(len, shards)) - min(map(len, shards)) <= 1
