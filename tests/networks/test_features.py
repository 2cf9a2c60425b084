import huggingface_hub
import keras
import numpy as np
import pytest
import skimage.data

from srtf import UserError
from srtf.networks.features import load_feature_network
from tests.helpers import noise


def test_vgg19_from_a_file_has_keras_preprocessing(tmp_path):
    vgg = keras.applications.VGG19(include_top=False, weights=None)
    vgg.save_weights(tmp_path / "vgg.weights.h5")
    images = noise((1, 32, 32, 3), np.float32)
    conv5_4 = keras.Model(vgg.input, vgg.get_layer("block5_conv4").output)
    expected = conv5_4(keras.applications.vgg19.preprocess_input(images * 255))
    network = load_feature_network("vgg19", tmp_path / "vgg.weights.h5")
    np.testing.assert_allclose(keras.tree.flatten(network(images))[0], expected, atol=1e-4)
    assert not network.trainable_weights


@pytest.mark.parametrize("name", ["vgg19", "resnet18"])
def test_a_failed_download_or_a_wrong_file_is_an_error(tmp_path, monkeypatch, name):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    monkeypatch.setattr(keras.applications, "VGG19", offline)
    with pytest.raises(UserError, match=r"could not be downloaded.*no route.*--feature_weights"):
        load_feature_network(name, None)
    (tmp_path / "w").write_text("?")
    with pytest.raises(UserError, match=f"not {name}'s weights"):
        load_feature_network(name, tmp_path / "w")


@pytest.mark.usefixtures("real_data")  # Only runs that have the real data download anything.
@pytest.mark.parametrize(
    ("name", "means"),
    [
        ("resnet18", [1.357748, 2.156999, 1.222482, 0.846357, 0.116134]),
        ("resnet50", [3.167968, 0.700979, 1.304616, 0.750871, 0.022112]),
    ],
)
def test_the_ports_give_pytorchs_features(name, means):
    """scripts/check_resnet_port.py prints these means."""
    maps = load_feature_network(name, None)(np.float32(skimage.data.chelsea()[None] / 255))
    assert [one.numpy().mean() for one in maps] == pytest.approx(means, rel=1e-4)
