import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srtf import UserError
from srtf.data.listing import list_images


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listed")
    (folder / "x").mkdir()
    for name in ("b, c.png", "a.png"):
        (folder / "x" / name).touch()
    return folder


def listed(folder, data):
    (folder / "list.txt").write_bytes(data)
    return [file.path for file in list_images(folder / "list.txt")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "x/b, c.png\nx/a.png",
        '"x\\b, c.png"\r\n\r\n  .\\x\\a.png \r\n',
        "'x/b, c.png'\r{folder}/x/a.png\r",
        "My photographs\nfile\nx/b, c.png\nx/a.png\n",
        "X/B, C.PNG\nx/A.png\n",
        'File;Label\n"x/b, c.png";cat\nx/a.png;\n;\n',
        "file;label\nx/b, c.png;cat\nx/a.png;dog\n",
        'id,file\n1,"x/b, c.png"\n2, x/a.png\n',
    ],
)
def test_lists_as_people_save_them(folder, text, encoding):
    data = text.format(folder=folder).encode(encoding)
    assert listed(folder, data) == [folder / "x/b, c.png", folder / "x/a.png"]


def test_a_missing_file_is_kept_for_the_report(folder):
    assert listed(folder, b"gone.png\nx/a.png\nlost")[::2] == [folder / "gone.png", folder / "lost"]


@pytest.mark.parametrize("separator", [";", ",", " ", "\t"])
def test_two_images_on_a_line_are_refused(folder, separator):
    with pytest.raises(UserError, match="line 2: it names several images"):
        listed(folder, f"x/a.png\nx/a.png{separator}x/b.png".encode())


PIECES = ["x", "/", "\\", "a.png", "..", "~", '"', ";", ",", "\n", " ", "#", "é", "n" * 300]


@settings(max_examples=300)
@given(st.binary() | st.lists(st.sampled_from(PIECES)).map(lambda p: "".join(p).encode()))
def test_any_bytes_give_paths_or_our_own_error(folder, data):
    try:
        paths = listed(folder, data)
    except UserError as error:
        assert "list.txt" in str(error)  # noqa: PT017
    else:
        assert all(path.is_absolute() for path in paths)
