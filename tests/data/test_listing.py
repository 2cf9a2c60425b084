import pytest

from srtf import UserError
from srtf.data.listing import held_out, list_images, list_pairs


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def test_a_folder_is_recursive_in_natural_order(tmp_path):
    touch(tmp_path, "a10.png", "a2.JPG", "sub/b.tif", "notes.json", ".hidden.png", ".git/c.png")
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    assert [str(file.name) for file in list_images(tmp_path)] == ["a2.JPG", "a10.png", "sub/b.tif"]


def test_pairs_match_by_stem_and_the_rest_is_reported(tmp_path, caplog):
    touch(tmp_path, "high/1.png", "high/2.png", "low/1x4.jpg", "low/3x4.jpg")
    (pair,) = list_pairs(tmp_path / "high", tmp_path / "low")
    assert (pair.path.name, pair.input_path.name) == ("1.png", "1x4.jpg")
    assert "2.png: nothing" in caplog.text
    assert "3x4.jpg: nothing" in caplog.text


def test_an_empty_folder_is_an_error(tmp_path):
    with pytest.raises(UserError, match="no images"):
        list_images(tmp_path)


@pytest.mark.parametrize(("fraction", "count"), [(0, 0), (0.001, 1), (0.25, 5), (0.999, 19)])
def test_held_out_is_never_everything_and_ignores_order(fraction, count):
    names = [f"{index}.png" for index in range(20)]
    assert len(held_out(names, fraction)) == count
    assert held_out(names, fraction) == held_out(names[::-1], fraction)
