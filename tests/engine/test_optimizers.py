import keras
import numpy as np

from srtf.engine.optimizers import ConvMuon
from tests.helpers import train, weights_of


def test_muon_steps_along_the_gradients_singular_vectors():
    rng = np.random.default_rng(0)
    gradients = [rng.normal(size=shape).astype("f") for shape in [(3, 3, 4, 4), (3, 3, 3, 4)]]
    gradients[0] *= [1, 3, 0.3, 0.1]
    hidden, head = variables = [keras.Variable(np.zeros_like(g)) for g in gradients]
    ConvMuon(learning_rate=0.1).apply(list(map(keras.ops.array, gradients)), variables)

    left, _, right = np.linalg.svd(gradients[0].reshape(36, 4), full_matrices=False)
    step = left.T @ hidden.numpy().reshape(36, 4) @ right.T / (-0.1 * 0.2 * 6)
    np.testing.assert_allclose(step, np.diag(np.diag(step)), atol=1e-4)
    np.testing.assert_allclose(np.diag(step), 1, atol=0.35)
    np.testing.assert_allclose(head.numpy(), -0.1 * np.sign(gradients[1]), atol=5e-3)  # Adam's.


def test_muon_does_not_depend_on_the_replicas(tmp_path, photos):
    flags = {"optimizer": "muon", "network": "detail", "max_steps": 5}
    one, two = (train(tmp_path / str(n), photos, num_replicas=n, **flags) for n in (1, 2))
    np.testing.assert_allclose(weights_of(one), weights_of(two), atol=1e-5)
