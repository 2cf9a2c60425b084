from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from srtf.media.image_writer import write_image
from srtf.media.images import read_image
from srtf.media.metadata import Metadata
from tests.helpers import noise, numbered, photo, run, write_video

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def upscaled(source, target, scale=2, **flags):
    assert run("upscale", source, output=target, model="bicubic", scale=scale, **flags) == 0
    return target


@pytest.mark.parametrize("name", ["b.png", "b.jpg", "b.tif"])
def test_a_turned_jpeg_comes_out_upright_with_its_profile_and_size(tmp_path, name):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(photo(4, 6)).save(
        tmp_path / "a.jpg", exif=exif, icc_profile=PROFILE, dpi=(100, 300)
    )
    with Image.open(upscaled(tmp_path / "a.jpg", tmp_path / name)) as result:
        assert (result.size, result.getexif().get(274, 1)) == ((8, 12), 1)
        assert result.info["icc_profile"] == PROFILE
        assert tuple(map(float, result.info["dpi"])) == pytest.approx((600, 200), rel=1e-3)


def test_a_16_bit_png_keeps_its_profile(tmp_path):
    write_image(tmp_path / "a.png", noise((3, 2, 3), np.uint16), Metadata(PROFILE, (72, 72)))
    with Image.open(upscaled(tmp_path / "a.png", tmp_path / "b.png")) as result:
        assert (result.info["icc_profile"], round(result.info["dpi"][0])) == (PROFILE, 144)


@pytest.mark.parametrize(
    "half_a_micron",
    [
        {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um"}},
        {"ome": True, "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}},
    ],
)
def test_a_microscopes_pixel_size_is_halved(tmp_path, half_a_micron):
    tifffile.imwrite(tmp_path / "a.tif", noise((5, 5), np.float32), **half_a_micron)
    with tifffile.TiffFile(upscaled(tmp_path / "a.tif", tmp_path / "b.tif")) as result:
        assert result.pages.first.get_resolution("micrometer") == pytest.approx((4, 4))


def test_any_width_and_a_comparison(tmp_path):
    write_image(tmp_path / "a.png", photo(20, 30))
    result = upscaled(tmp_path / "a.png", tmp_path / "b.png", width=45, compare=True)
    assert read_image(result).shape == (30, 45, 3)
    assert read_image(tmp_path / "b.png.compare.png").shape[1] > 2 * 45


def contents(path):
    with av.open(str(path)) as container:
        frames, duration = list(container.decode(video=0)), container.duration
    with av.open(str(path)) as container:
        packets = container.demux(container.streams.audio) if container.streams.audio else []
        return frames, duration, b"".join(map(bytes, packets))


def write_phone_video(path, pixel_format, color_range):
    """Turned, tagged, with sound, an uneven frame rate and a width that is odd at x3."""
    with av.open(str(path), "w") as container:
        video, sound = container.add_stream("libx264", 25), container.add_stream("aac", 8000)
        video.width, video.height, video.pix_fmt = 17, 16, pixel_format
        video.codec_context.time_base = Fraction(1, 1000)
        video.codec_context.color_range, video.codec_context.colorspace = color_range, 1
        video.set_display_rotation(90)
        for time in (0, 40, 80, 300, 340):
            pixels = np.full((16, 17, 3), (200, 40 + time // 2, 20), np.uint8)
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
                format=pixel_format, dst_colorspace="ITU709", dst_color_range=color_range
            )
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(video.encode(frame))
        samples = av.AudioFrame.from_ndarray(noise((2, 3000), np.float32), "fltp", "stereo")
        samples.sample_rate, samples.pts = 8000, 0
        container.mux([*sound.encode(samples), *sound.encode(), *video.encode()])
    return path


@pytest.mark.parametrize(("pixel_format", "color_range"), [("yuv444p", 2), ("yuv444p10le", 1)])
def test_a_video_keeps_its_times_rotation_colours_and_sound(tmp_path, pixel_format, color_range):
    source = write_phone_video(tmp_path / "a.mp4", pixel_format, color_range)
    before, after = contents(source), contents(upscaled(source, tmp_path / "b.mp4", scale=3))
    assert after[2] == before[2] != b""
    for old, new in zip(before[0], after[0], strict=True):
        assert (new.width, new.height, new.time, new.rotation) == (51, 48, old.time, 90)
        assert (new.color_range, new.colorspace) == (color_range, 1)
        assert new.format.name == old.format.name
        stored = [frame.to_ndarray(format="yuv444p").mean(axis=(1, 2)) for frame in (new, old)]
        np.testing.assert_allclose(*stored, atol=2.5)


def test_videos_in_a_folder_with_no_frame_count_or_no_frames(tmp_path, capsys):
    write_video(tmp_path / "in/a.ts", numbered(30))
    (tmp_path / "in/bad.mp4").write_text("?")
    assert run("upscale", tmp_path / "in", output=tmp_path / "out", model="scn-x2") == 2
    assert "bad.mp4: cannot be read as video" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.mkv"]
    levels = [f.to_ndarray(format="rgb24").mean() for f in contents(tmp_path / "out/a.mkv")[0]]
    np.testing.assert_allclose(levels, 3 * np.arange(30), atol=3)


def test_a_real_video_keeps_its_frames_duration_and_sound(real_data, tmp_path):
    source = real_data / "video/friday.mp4"
    before, after = contents(source), contents(upscaled(source, tmp_path / "a.mp4", scale=1))
    assert [frame.time for frame in after[0]] == [frame.time for frame in before[0]]
    assert after[1] == pytest.approx(before[1], abs=1000)  # Microseconds.
    assert after[2] == before[2]
