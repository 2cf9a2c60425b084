import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from srtf import UserError
from srtf.media.images import read_image, write_image
from tests.helpers import noise, photo


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("a.png", np.uint8),
        ("a.png", np.uint16),
        ("a.tif", np.uint8),
        ("a.TIFF", np.uint16),
        ("a.tif", np.float32),
    ],
)
def test_write_then_read(tmp_path, name, dtype, channels):
    image = noise((3, 5, channels), dtype)
    write_image(tmp_path / name, image)
    np.testing.assert_array_equal(read_image(tmp_path / name), image, strict=True)


@pytest.mark.parametrize("name", ["a.png", "lzw.tif"])
def test_16_bit_colour_from_another_writer_is_rgb(tmp_path, name):
    image = noise((4, 5, 3), np.uint16)
    cv2.imwrite(str(tmp_path / name), image[..., ::-1])
    np.testing.assert_array_equal(read_image(tmp_path / name), image)


def test_exif_orientation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(photo()).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), np.rot90(photo(), -1))


def test_a_palette_is_looked_up(tmp_path):
    Image.new("RGB", (2, 2), (200, 10, 30)).quantize().save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png")[0, 0].tolist() == [200, 10, 30]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("a.png", np.uint8), ("a.jpg", np.uint8), ("a.png", np.uint16), ("a.tif", np.uint16)],
)
def test_a_truncated_file_is_named(tmp_path, name, dtype):
    path = tmp_path / name
    write_image(path, noise((40, 40, 3), dtype))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match=f"{name}: cannot be read"):
        read_image(path)


def test_a_stack_is_never_silently_its_first_page(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise((5, 8, 8)))
    with pytest.raises(UserError, match="5 frames"):
        read_image(tmp_path / "a.tif")


def test_a_format_that_would_lose_bits_is_refused(tmp_path):
    with pytest.raises(UserError, match="16-bit"):
        write_image(tmp_path / "a.jpg", noise((4, 4, 3), np.uint16))
