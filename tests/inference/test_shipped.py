import shutil

import numpy as np
import pytest

import srtf
from srtf import metrics
from srtf.config.flagfiles import presets
from srtf.config.parsing import parse
from srtf.config.training import TrainConfig
from srtf.inference import shipped
from srtf.inference.model_card import read_card
from srtf.media.resize import enlarge, reduce
from tests.helpers import evaluate, photo


@pytest.mark.parametrize("name", shipped.read_catalog())
def test_a_shipped_model_is_small_credited_and_from_its_flagfile(name):
    path, recipe = shipped.find_model(name), shipped.read_catalog()[name]["flagfile"]
    assert path.stat().st_size < (8e6 if name == "facades" else 2e6)
    card = read_card(path)
    assert card.data_credit
    assert f"`{name}`" in (shipped.SHIPPED.parent.parent / "NOTICE.md").read_text()
    flags = parse([f"--flagfile={presets()[recipe]}"], TrainConfig).values()
    del flags["train_dir"]
    assert {flag: card.flags[flag] for flag in flags} == flags


def test_a_damaged_shipped_model_is_noticed(tmp_path, monkeypatch):
    shutil.copy(shipped.CATALOG, tmp_path / "scn-x2.keras")
    monkeypatch.setattr(shipped, "SHIPPED", tmp_path)
    with pytest.raises(srtf.UserError, match="damaged"):
        srtf.load("scn-x2")


def test_scn_beats_bicubic_on_a_photograph():
    high = photo(160, 160)
    low = reduce(high, 2)
    assert metrics.psnr(srtf.load("scn-x2")(low), high) > metrics.psnr(enlarge(low, 2), high) + 1


def test_scn_on_set5(real_data, tmp_path):
    assert evaluate(tmp_path, model="scn-x2", data=real_data / "set5")["mean"]["psnr"] >= 36.4


@pytest.mark.parametrize("colour", [(128, 128, 128), (200, 60, 30), (90, 150, 230)])
def test_sharp_has_no_checkerboard_or_colour_shift(colour):
    flat = srtf.load("sharp-x4")(np.full((64, 64, 3), colour, np.uint8))
    assert np.abs(flat[80:-80, 80:-80].astype(int) - colour).max() <= 2


def test_sharp_on_set14(real_data, tmp_path):
    figures = evaluate(tmp_path, model="sharp-x4", data=real_data / "set14", feature_network="none")
    assert figures["mean"]["psnr"] >= 25.5
