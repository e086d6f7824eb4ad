"""Whole jobs: many files, odd entries, options, and failures of the machine."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from conftest import db
from file_helpers import run
from PIL import Image

import kdenoise
from kdenoise.cli import main
from kdenoise.tasks import denoising_files, denoising_pictures

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX links, pipes, modes or signals")


@pytest.fixture
def put(noisy_color):
    def put(*names, side=32):
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(noisy_color[:side, :side]).save(name)

    return put


@pytest.fixture
def while_denoising(monkeypatch):
    def install(action):
        def denoise(planes, settings):
            action(next(iter(planes)).pixels)

        monkeypatch.setattr(denoising_pictures, "denoise_planes", denoise)

    return install


def test_a_second_run_does_the_new_files_only(put, capsys):
    put("p/a.png", "p/b.png")
    assert main(["denoise", "p", "--format", "jpg"]) == 0
    Path("p_denoised/a.jpg").write_text("edited since")
    put("p/c.png")
    capsys.readouterr()
    assert main(["denoise", "p", "--format", "jpg"]) == 0
    said = capsys.readouterr()
    assert said.err == "kdenoise: 2 already done; pass --overwrite to do them again\n"
    assert Image.open(said.out.strip()).filename.endswith("c.jpg")
    assert Path("p_denoised/a.jpg").read_text() == "edited since"


def test_an_earlier_result_in_another_format_is_no_input(put):
    put("a.png", "b.png")
    kdenoise.denoise_files(["a.png", "b.png"], format="jpg")
    again = kdenoise.denoise_files(sorted(Path().iterdir()), format="jpg")
    assert (len(again.done), len(again.earlier), again.written) == (2, 2, {})


def test_the_command_says_when_there_was_no_noise(put, capsys):
    put("p/noisy.png")
    Image.linear_gradient("L").resize((64, 64)).save("p/clean.png")
    assert main(["denoise", "p"]) == 0
    assert (
        capsys.readouterr().err
        == f"kdenoise: found next to no noise to remove in {Path('p/clean.png')}\n"
    )


def test_color_strength_reaches_the_denoiser(put, noisy_color):
    put("a.png")
    assert main(["denoise", "a.png", "--strength", "0.2", "--color-strength", "1"]) == 0
    expected = kdenoise.denoise(noisy_color[:32, :32], strength=0.2, color_strength=1)
    np.testing.assert_array_equal(Image.open("a_denoised.png"), expected)


@pytest.mark.parametrize("suffix", ["jpg", "webp", "avif", "heic", "jxl"])
def test_quality_sets_the_size(put, suffix):
    put("a.png", side=64)
    low, high = (Path(run("a.png", f"{q}.{suffix}", quality=q, strength=0)) for q in (30, 95))
    assert high.stat().st_size > 1.5 * low.stat().st_size


def test_white_stays_white_between_depths(color):
    tifffile.imwrite("a.tif", color * np.uint16(257))
    assert db(color, Image.open(run("a.tif", "b.jpg", strength=0))) > 38
    np.testing.assert_array_equal(
        Image.open(run("a.tif", "b.png", dtype="uint8", strength=0)), color
    )
    np.testing.assert_array_equal(
        tifffile.imread(run("b.png", "c.tif", dtype="uint16", strength=0)), tifffile.imread("a.tif")
    )
    floats = tifffile.imread(run("b.png", "d.tif", dtype="float32", strength=0))
    np.testing.assert_array_equal(floats, color.astype(np.float32), strict=True)


@posix
def test_odd_entries_stop_nothing_and_linked_folders_are_done(put):
    put("p/a.png", "elsewhere/b.png")
    os.mkfifo("p/pipe.png")
    for name, target in {"loop.png": "loop.png", "up": "..", "linked": "../elsewhere"}.items():
        Path("p", name).symlink_to(target)
    outcome = kdenoise.denoise_files("p")
    assert [*map(str, outcome.written.values())] == ["p_denoised/a.png", "p_denoised/linked/b.png"]
    assert [path.name for path in outcome.failed] == ["loop.png", "pipe.png"]
    assert outcome.skipped == [Path("p/up")]


def test_running_out_of_memory_fails_one_file(put, while_denoising):
    put("p/a.png", side=64)
    put("p/b.png")
    while_denoising(lambda pixels: np.empty(2**60 if len(pixels) == 64 else 1, np.uint8))
    outcome = kdenoise.denoise_files("p")
    assert "not enough memory" in outcome.failed[Path("p/a.png")]
    assert list(outcome.written) == [Path("p/b.png")]


def test_a_file_that_appears_during_the_job_stays(put, while_denoising):
    put("a.png")
    while_denoising(lambda _: Path("b.png").write_text("theirs"))
    assert "exists" in kdenoise.denoise_files("a.png", "b.png").failed[Path("a.png")]
    assert Path("b.png").read_text() == "theirs"


@posix
def test_the_result_of_a_private_file_is_private(put):
    put("a.png")
    Path("a.png").chmod(0o600)
    assert Path(run("a.png", "b.png")).stat().st_mode & 0o777 == 0o600


def test_small_files_run_one_a_core_and_large_ones_alone(put, while_denoising, monkeypatch):
    put(*(f"p/small{n}.png" for n in range(4)))
    put("p/a.png", "p/b.png", side=64)
    monkeypatch.setattr("kdenoise.support.threads.cores", lambda: 4)
    monkeypatch.setattr(denoising_files, "_ROOM", 4 * 32 * 32 * 3)
    together, threads = threading.Barrier(4, timeout=20), set()
    while_denoising(
        lambda p: together.wait() if len(p) == 32 else threads.add(threading.get_ident())
    )
    assert len(kdenoise.denoise_files("p").written) == 6
    assert threads == {threading.get_ident()}


@posix
@pytest.mark.parametrize("suffix", ["jpg", "bmp", "png", "ppm", "tif", "npy", "mrc", "fits"])
def test_a_disk_that_fills_at_the_last_byte_leaves_the_original(noisy_gray, suffix):
    import resource

    Image.fromarray(noisy_gray[:40, :40]).save("first.tif")
    path = Path(run("first.tif", f"a.{suffix}", strength=0))
    original, size = path.read_bytes(), Path(run(path, f"b.{suffix}")).stat().st_size
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size - 1, limits[1]))
    try:
        outcome = kdenoise.denoise_files(path, path, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "too large" in outcome.failed[path]
    assert path.read_bytes() == original
    assert len(list(Path().iterdir())) == 3


SLOW_CODEC = """
import hashlib, signal, sys, threading
import kdenoise.files.codecs.png, kdenoise.support.threads
from kdenoise.cli import main

both = threading.Barrier(2)
def write(*_):
    if both.wait() == 0:
        print("encoding", flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 10**8)  # long, and deaf to signals
signal.signal(signal.SIGINT, signal.default_int_handler)
kdenoise.files.codecs.png.write, kdenoise.support.threads.cores = write, lambda: 2
sys.exit(main(["denoise", "p"]))
"""


@posix
def test_ctrl_c_does_not_wait_for_a_slow_codec(put):
    put("p/a.png", "p/b.png", "p/c.png")
    with subprocess.Popen([sys.executable, "-c", SLOW_CODEC], stdout=subprocess.PIPE) as job:
        assert job.stdout.readline() == b"encoding\n"
        time.sleep(0.2)
        job.send_signal(signal.SIGINT)
        start = time.monotonic()
        assert job.wait() == 130
    assert time.monotonic() - start < 5
    assert [path.name for path in Path().iterdir()] == ["p"]
