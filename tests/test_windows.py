"""srtf as people meet it on Windows: typed into cmd, with a legacy code page, and killed.

`make test-windows` runs these under Wine.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import av
import numpy as np
import pytest
import skimage.data
from PIL import Image

from srtf.jobs.size_check import free_memory
from srtf.utils.files import write_text
from srtf.utils.threads import is_cancelled, map_in_threads
from tests.app import pixels, png, running_app
from tests.helpers import contents, panning, photo, run, started, write_video

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="this needs Windows, or Wine")

SRTF = f'"{sys.executable}" -m srtf'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUTF8", raising=False)
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)


def cmd(line):
    """Runs a line in cmd.exe, and returns its exit status."""
    return subprocess.run(line, shell=True, stdin=subprocess.DEVNULL, timeout=300).returncode


def write_pictures(*names):
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(photo(12, 16)).save(name)


def size_of(name):
    with Image.open(name) as picture:
        return picture.size


def frames_of(name):
    with av.open(name) as container:
        return np.array([frame.to_ndarray() for frame in container.decode(video=0)])


def kill_when(process, has_happened):
    deadline = time.monotonic() + 300
    while not has_happened():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)
    process.kill()
    process.wait()


def test_wildcards_are_expanded():
    write_pictures("a.jpg", "B.JPG", "c.png", "my photos/[1].png", "my photos/other.bmp")
    assert cmd(rf'{SRTF} upscale *.jpg "my photos\*.png" --output=large') == 0
    assert sorted(path.name for path in Path("large").glob("*.png")) == [
        "B.png",
        "[1].png",
        "a.png",
    ]


def test_a_wildcard_that_matches_nothing_is_named():
    assert cmd(f"{SRTF} upscale *.jpg 2> errors.txt") == 2
    errors = Path("errors.txt").read_text("utf-8")
    assert "*.jpg" in errors
    assert "Traceback" not in errors


def test_names_outside_the_code_page_are_read_written_and_reported():
    write_pictures("Łódź.jpg")
    write_video(Path("東京.mp4"), panning(skimage.data.camera(), 2))
    assert cmd(f"{SRTF} upscale Łódź.jpg 東京.mp4 --json=report.json > out.txt") == 0
    files = json.loads(Path("report.json").read_text("utf-8"))["files"]
    assert [file["output"] for file in files] == ["Łódź_x2.png", "東京_x2.mp4"]
    assert "Łódź_x2.png" in Path("out.txt").read_text("utf-8")
    assert size_of("Łódź_x2.png") == (32, 24)
    assert len(frames_of("東京_x2.mp4")) == 2


def test_a_picture_goes_through_redirections_byte_for_byte():
    write_pictures("a.png")
    assert cmd(f"{SRTF} upscale - --format=png < a.png > piped.png") == 0
    assert run("upscale", "a.png", output="direct.png") == 0
    with Image.open("piped.png") as piped, Image.open("direct.png") as direct:
        np.testing.assert_array_equal(piped, direct)


def test_an_input_is_not_replaced_under_another_spelling(tmp_path):
    write_pictures("photos/a.png")
    before = contents(tmp_path)
    for output in (r"PHOTOS\A.PNG", r"photos.\a.png", rf"\\?\{tmp_path}\photos\a.png"):
        assert run("upscale", r"photos\a.png", output=output, overwrite=True) == 2
    assert contents(tmp_path) == before


def test_an_output_that_another_program_has_open_gets_a_message(capsys):
    write_pictures("a.png", "shown.png")
    with open("shown.png", "rb"):
        assert run("upscale", "a.png", output="shown.png", overwrite=True) == 2
    assert "shown.png: cannot be written" in capsys.readouterr().err
    assert size_of("shown.png") == (16, 12)
    assert not list(Path().glob(".shown*"))


def test_a_file_that_is_open_for_a_moment_is_replaced():
    path = Path("model.txt")
    path.write_text("old")
    with path.open() as reader:
        threading.Timer(0.1, reader.close).start()
        write_text(path, "new")
    assert path.read_text() == "new"


@pytest.mark.parametrize(
    "name", ["nul.png", "Nul.x2.png", "con.png", "com1.png", "12:30.png", "what?.png"]
)
def test_a_name_that_windows_reserves_is_refused(name, capsys):
    write_pictures("a.png")
    assert run("upscale", "a.png", output=name) == 2
    assert "Windows does not allow" in capsys.readouterr().err
    assert os.listdir() == ["a.png"]


def test_ctrl_c_reaches_pictures_that_are_made_side_by_side():
    was_cancelled = []

    def work(_):
        time.sleep(0.3)  # Until the main thread waits.
        signal.raise_signal(signal.SIGINT)
        deadline = time.monotonic() + 30
        while not is_cancelled() and time.monotonic() < deadline:
            time.sleep(0.01)
        was_cancelled.append(is_cancelled())

    with pytest.raises(KeyboardInterrupt):
        list(map_in_threads(work, [0]))
    assert was_cancelled == [True]


def test_memory_is_checked_without_performance_counters():
    """Wine has none, so `psutil.swap_memory` raises there."""
    assert free_memory() > 0


def test_runs_at_once_lose_no_record():
    names = [f"{folder}/{folder}{number}.png" for folder in "abc" for number in range(30)]
    write_pictures(*names)
    flags = "--output=large --model=bicubic --scale=2"
    runs = [
        subprocess.Popen(f"{SRTF} upscale {folder} {flags}", shell=True, stdin=subprocess.DEVNULL)
        for folder in "abc"
    ]
    assert [each.wait(300) for each in runs] == [0, 0, 0]
    records = Path("large/.srtf-outputs.jsonl").read_text("utf-8").splitlines()
    assert {json.loads(line)["output"] for line in records} == {Path(n).name for n in names}


def test_a_killed_video_is_resumed(capsys):
    write_video(Path("a.mp4"), panning(skimage.data.camera(), 40) * 6)
    flags = {"codec": "ffv1", "precision": "float32"}
    journal = Path("large/.a.srtf-resume.mkv")
    with started("upscale", "a.mp4", output="large/a.mkv", **flags) as process:
        kill_when(process, lambda: journal.exists() and journal.stat().st_size > 50_000)
    assert not Path("large/a.mkv").exists()

    assert run("upscale", "a.mp4", output="large/a.mkv", **flags) == 0
    assert "resuming after frame" in capsys.readouterr().err
    assert run("upscale", "a.mp4", output="unbroken.mkv", **flags) == 0
    np.testing.assert_array_equal(frames_of("large/a.mkv"), frames_of("unbroken.mkv"))
    assert sorted(os.listdir("large")) == [".srtf-outputs.jsonl", "a.mkv"]


def test_a_killed_training_is_resumed_and_its_model_runs(capsys):
    shutil.copytree(Path(__file__).parent / "formats/five_tasks/photos", "zdjęcia")
    flags = {"train_data": "zdjęcia", "train_dir": "Łódź", "filters": 4, "blocks": 1}
    flags |= {"crop_size": 16, "batch_size": 2, "checkpoint_every": 2}
    with started("train", max_steps=2000, **flags) as process:
        kill_when(process, Path("Łódź/model.keras").exists)
    newest = max(Path("Łódź/checkpoints").glob("step-*.npz"))
    steps = int(newest.stem.removeprefix("step-")) + 2

    assert run("train", flagfile=r"Łódź\flags.txt", max_steps=steps) == 0
    assert "Resuming from" in capsys.readouterr().err
    assert Path(f"Łódź/checkpoints/step-{steps:09}.npz").exists()
    assert len(list(Path("Łódź/events/model").iterdir())) == 2
    assert run("upscale", "zdjęcia", model="Łódź", output="large") == 0


def test_the_app_serves_its_page_a_preview_and_a_job(tmp_path):
    with running_app(tmp_path) as app:
        assert app.get("/page/main.js").headers["Content-Type"].startswith("text/javascript")
        job = app.ended(app.add("/api/jobs", ("Łódź: 1?.png", png()), model="fast"))
        assert (job["status"], app.results()) == ("done", ["Łódź_ 1__x2.png"])
        preview = app.get(f"/api/uploads/{job['upload']}/preview", region="0,0,9,8", model="fast")
        assert pixels(preview.content).shape == (8, 9, 3)
        assert app.request("DELETE", f"/api/jobs/{job['id']}").ok
        assert app.stored_files() == []
