import dataclasses

import keras
import pytest

import srtf
from srtf.inference.model_card import read_card
from srtf.inference.model_file import load_model, save_model
from srtf.inference.shipped import find_model


def test_a_directory_stands_for_its_best_model(trained):
    assert find_model(trained) == trained / "best.keras"


def test_the_card_describes_the_model_and_holds_no_folders(trained, photos):
    card = read_card(trained / "model.keras")
    assert (card.format_version, card.task, card.scale, card.input_channels) == (
        1,
        "super_resolution",
        2,
        3,
    )
    assert (card.steps, card.flags["filters"], card.flags["train_data"]) == (150, 8, photos.name)


def test_files_that_are_no_model_of_ours(tmp_path, trained):
    model, path = load_model(trained), tmp_path / "m.keras"
    with_lambda = keras.Sequential([keras.Input((4, 4, 3)), keras.layers.Lambda(lambda x: x)])
    for write, message in [
        (lambda: path.write_bytes(model.path.read_bytes()[:999]), "not a whole .keras file"),
        (lambda: model.network.save(path), "no valid srtf.json"),
        (
            lambda: save_model(
                path, model.network, dataclasses.replace(model.card, format_version=2)
            ),
            "newer",
        ),
        (lambda: save_model(path, with_lambda, model.card), "cannot load it safely"),
    ]:
        write()
        with pytest.raises(srtf.UserError, match=rf"m\.keras: .*{message}"):
            srtf.load(path)
