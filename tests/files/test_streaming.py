"""A TIFF stack is denoised a few planes at a time, with the result of the call on its array."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tifffile

import kdenoise
from kdenoise.files import limits
from kdenoise.tasks import denoising_pictures


@pytest.fixture
def stack(gray):
    """Time, two channels, rows and columns."""
    scenes = np.stack([gray[:48, :64], gray[-48:, -64:]])
    return np.random.default_rng(0).poisson(scenes / 20, (11, 2, 48, 64)).astype(np.uint16) * 9


@pytest.fixture(autouse=True)
def small_rounds(monkeypatch):
    monkeypatch.setattr(denoising_pictures, "_ROUND_PIXELS", 3 * 48 * 64)


FORMS = {
    "plain": {},
    "big-endian deflate": {"byteorder": ">", "compression": "zlib"},
    "tiled": {"tile": (16, 32), "compression": "lzw"},
    "imagej": {"imagej": True},
    "imagej with one page": {"imagej": True, "truncate": True, "byteorder": ">"},
    "ome": {"ome": True, "bigtiff": True, "compression": "zstd"},
}


@pytest.mark.parametrize("dtype", [None, "float32"])
@pytest.mark.parametrize("form", FORMS)
def test_the_values_are_those_of_the_call_in_memory(stack, form, dtype):
    tifffile.imwrite("a.tif", stack, metadata={"axes": "TCYX"}, **FORMS[form])
    assert not kdenoise.denoise_files("a.tif", "b.tif", dtype=dtype).failed
    given = stack.astype(np.float32) / 65536 if dtype else stack
    expected = kdenoise.denoise(given, channel_axis=1) * (65536 if dtype else 1)
    with tifffile.TiffFile("b.tif") as file:
        assert file.series[0].axes == "TCYX"
        np.testing.assert_array_equal(file.asarray(), expected, strict=True)


@pytest.mark.parametrize("axis", ["T", "Z", "C", "E"])
def test_neighbours_lie_along_time_and_depth_alone(stack, axis):
    tifffile.imwrite("a.tif", stack[:, 0], metadata={"axes": f"{axis}YX"})
    kdenoise.denoise_files("a.tif", "b.tif")
    expected = kdenoise.denoise(stack[:, 0], neighbors=axis in "TZ")
    np.testing.assert_array_equal(tifffile.imread("b.tif"), expected)


def test_memory_and_the_limit_on_pixels_do_not_depend_on_the_length(monkeypatch):
    planes = np.zeros((400, 256, 256), np.uint16)
    tifffile.imwrite("a.tif", planes, compression="zlib")
    monkeypatch.setattr(denoising_pictures, "denoise_planes", lambda *_: None)
    monkeypatch.setattr(limits, "MAX_PIXELS", planes.size // 4)
    tracemalloc.start()
    outcome = kdenoise.denoise_files("a.tif", "b.tif")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not outcome.failed
    assert peak < planes.nbytes / 2
    assert "the limit is" in kdenoise.denoise_files("a.tif", "b.npy").failed[Path("a.tif")]


def test_a_damaged_page_is_named_and_the_original_stays(stack):
    tifffile.imwrite("a.tif", stack[:, 0], compression="zlib")
    with tifffile.TiffFile("a.tif") as file:
        at = file.pages[-1].dataoffsets[0]
    damaged = bytearray(Path("a.tif").read_bytes())
    damaged[at : at + 40] = bytes(40)
    Path("a.tif").write_bytes(damaged)
    outcome = kdenoise.denoise_files("a.tif", "a.tif", overwrite=True)
    assert "cannot read page 11 of a.tif" in outcome.failed[Path("a.tif")]
    assert [path.read_bytes() for path in Path().iterdir()] == [damaged]


def test_progress_is_shown_by_plane(stack, capsys):
    tifffile.imwrite("a.tif", stack, metadata={"axes": "TCYX"})
    kdenoise.denoise_files("a.tif", progress=True)
    assert "/22 " in capsys.readouterr().err
