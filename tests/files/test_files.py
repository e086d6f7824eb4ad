"""Files keep what they hold. Where it can, a second library does the checking."""

import re
import struct
import zlib
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from conftest import db
from file_helpers import SRGB, camera_exif, failure, run
from PIL import Image, ImageOps
from PIL.ExifTags import IFD, Base

from kdenoise import denoise
from kdenoise.files.formats import read_pictures


@pytest.mark.parametrize("suffix", ["png", "tif", "webp", "bmp", "ppm"])
def test_lossless_formats_hold_exactly_what_denoise_returns(noisy_color, suffix):
    Image.fromarray(noisy_color).save(f"a.{suffix}", lossless=True)
    np.testing.assert_array_equal(
        Image.open(run(f"a.{suffix}", f"b.{suffix}")), denoise(noisy_color)
    )


def test_jpeg_is_written_at_high_quality(noisy_color):
    Image.fromarray(noisy_color).save("a.png")
    assert db(denoise(noisy_color), Image.open(run("a.png", "b.jpg"))) > 38


@pytest.mark.parametrize("source", ["png", "tif", "ppm"])
@pytest.mark.parametrize("target", ["png", "tif", "ppm"])
def test_16_bit_colour(noisy_color, source, target):
    image = noisy_color[:40, :50] * np.uint16(250)
    cv2.imwrite(f"a.{source}", image[..., ::-1])
    result = cv2.imread(run(f"a.{source}", f"b.{target}"), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(result[..., ::-1], denoise(image))


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("LA", "png"), ("LA", "tif"), ("RGBA", "png"), ("RGBA", "tif"), ("RGBA", "webp")],
)
def test_alpha(noisy_color, noisy_gray, mode, suffix):
    image = np.dstack([noisy_color if mode == "RGBA" else noisy_gray, noisy_gray // 128 * 200])
    Image.fromarray(image).save("a.png")
    result = Image.open(run("a.png", f"b.{suffix}"))
    assert result.mode == mode
    np.testing.assert_array_equal(result, denoise(image))


def test_a_transparent_gray_level_becomes_alpha(gray):
    Image.fromarray(gray).save("a.png", transparency=int(gray[0, 0]))
    alpha = np.asarray(Image.open(run("a.png", "b.png")))[..., 1]
    np.testing.assert_array_equal(alpha == 0, gray == gray[0, 0])


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("P", "png"),
        ("P", "bmp"),
        ("P", "tif"),
        ("1", "png"),
        ("1", "tif"),
        ("1", "pbm"),
        ("CMYK", "jpg"),
        ("CMYK", "tif"),
    ],
)
def test_palettes_bits_and_inks_keep_their_colours(color, mode, suffix):
    Image.fromarray(color).convert(mode).save(f"a.{suffix}")
    result = Image.open(run(f"a.{suffix}", "b.png", strength=0)).convert("RGB")
    np.testing.assert_allclose(np.float32(result), Image.open(f"a.{suffix}").convert("RGB"), atol=1)


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_white_is_zero(gray, compression):
    tifffile.imwrite("a.tif", 255 - gray, photometric="miniswhite", compression=compression)
    np.testing.assert_array_equal(Image.open(run("a.tif", "b.tif", strength=0)), gray)
    np.testing.assert_array_equal(tifffile.imread("b.tif"), 255 - gray)
    np.testing.assert_array_equal(Image.open(run("a.tif", "b.png", strength=0)), gray)


def test_a_white_level_is_kept_or_scaled_to():
    pixels = np.arange(0, 1024, 16).reshape(8, 8).astype(">u2")
    Path("a.pgm").write_bytes(b"P5 8 8 1023\n" + pixels.tobytes())
    tifffile.imwrite("a.tif", pixels.astype("u2"), bitspersample=10)
    assert b"1023" in Path(run("a.pgm", "b.pgm")).read_bytes()[:20]
    np.testing.assert_array_equal(tifffile.imread(run("a.tif", "b.tif", strength=0)), pixels)
    assert tifffile.TiffFile("b.tif").pages[0].bitspersample == 10
    for source in ("a.pgm", "a.tif"):
        result = Image.open(run(source, f"{source}.png", strength=0))
        np.testing.assert_allclose(result, pixels / 1023 * 65535, atol=1)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_orientation_as_displayed(color, orientation, suffix):
    image = Image.fromarray(color[:24, :40])
    image.save(f"a.{suffix}", exif=camera_exif(orientation))
    image.save(
        "reference.jpg" if suffix == "jpg" else "reference.png", exif=camera_exif(orientation)
    )
    expected = ImageOps.exif_transpose(Image.open(next(Path().glob("reference.*"))))
    result = Image.open(run(f"a.{suffix}", "b.webp" if suffix == "png" else "b.png", strength=0))
    np.testing.assert_array_equal(result, expected)
    assert result.getexif().get(Base.Orientation, 1) == 1
    np.testing.assert_array_equal(read_pictures(Path(f"a.{suffix}"))[0].pixels, expected)

    same = run(f"a.{suffix}", f"c.{suffix}", strength=0)
    assert Image.open(same).getexif()[Base.Orientation] == orientation
    assert db(expected, read_pictures(Path(same))[0].pixels + 1e-3) > 40


@pytest.mark.parametrize("source", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("target", ["jpg", "png", "webp", "tif"])
def test_profile_and_exif_survive(color, source, target):
    Image.fromarray(color[:16, :16]).save(
        f"a.{source}", exif=camera_exif(), icc_profile=SRGB, dpi=(300, 300)
    )
    result = Image.open(run(f"a.{source}", f"b.{target}"))
    exif = result.getexif()
    assert result.info["icc_profile"] == SRGB
    assert exif[Base.Model] == "X100"
    assert exif.get_ifd(IFD.Exif)[Base.ISOSpeedRatings] == 6400
    assert exif.get_ifd(IFD.GPSInfo)[1] == "N"
    if "webp" not in (source, target):
        assert result.info["dpi"] == pytest.approx((300, 300), abs=0.1)


@pytest.mark.parametrize("flavour", ["imagej", "ome", "shaped"])
def test_scientific_stacks(noisy_gray, flavour):
    planes = noisy_gray[:120].reshape(2, 3, 20, 160).astype(np.uint16)
    extra = {
        "imagej": {"spacing": 0.5, "unit": "um", "Info": "lens"},
        "ome": {"PhysicalSizeZ": 0.5},
    }
    metadata = {"axes": "ZCYX", **extra.get(flavour, {"note": 1})}
    options = {"resolution": (4, 4), "photometric": "minisblack", flavour: True}
    tifffile.imwrite("a.tif", planes, metadata=metadata, **options)
    with tifffile.TiffFile("a.tif") as before, tifffile.TiffFile(run("a.tif", "b.tif")) as after:
        old, new = (str(getattr(each, f"{flavour}_metadata")) for each in (before, after))
        assert re.sub("urn:uuid:.{36}", "", new) == re.sub("urn:uuid:.{36}", "", old)
        assert (after.series[0].axes, len(after.pages)) == ("ZCYX", 6)
        assert after.pages[0].resolution == (4, 4)
        for channel in range(3):
            np.testing.assert_array_equal(after.asarray()[:, channel], denoise(planes[:, channel]))


def test_pages_of_different_kinds_keep_their_order(noisy_gray, noisy_color):
    pages = [noisy_gray, noisy_color[:50], noisy_gray[::-1], noisy_gray[:9] / np.float32(7)]
    for page in pages:
        tifffile.imwrite("a.tif", page, append=True, metadata=None)
    with tifffile.TiffFile(run("a.tif", "b.tif")) as after:
        np.testing.assert_equal([page.asarray() for page in after.pages], denoise(pages))


@pytest.mark.parametrize(
    ("pixels", "target", "message"),
    [
        (np.zeros((8, 8), np.int16), "b.jpg", "JPEG cannot hold 16-bit"),
        (np.zeros((8, 8, 4), np.uint8), "b.jpg", "JPEG cannot hold alpha"),
        (np.zeros((5, 8, 8), np.uint8), "b.png", "PNG cannot hold a stack"),
        (np.zeros((8, 8), np.float32), "b.png", "float32"),
        (np.zeros((8, 8), np.complex64), "b.tif", "complex64"),
    ],
)
def test_what_does_not_fit_is_not_written(pixels, target, message):
    tifffile.imwrite("a.tif", pixels)
    assert message in failure("a.tif", target)


def test_a_wide_profile_is_not_dropped(color):
    Image.fromarray(color).save("a.png", icc_profile=imagecodecs.cms_profile("adobergb"))
    assert "colour profile" in failure("a.png", "b.bmp")


@pytest.mark.parametrize("suffix", ["png", "webp"])
def test_animations_are_refused(color, suffix):
    frames = [Image.fromarray(color), Image.fromarray(color[::-1])]
    frames[0].save(f"a.{suffix}", save_all=True, append_images=frames[1:])
    assert "animated" in failure(f"a.{suffix}", "b.tif")


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "bmp", "ppm"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_truncated_files(noisy_color, suffix, kept):
    path = Path(f"a.{suffix}")
    Image.fromarray(noisy_color).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert f"cannot read {path}" in failure(path.name, "b.tif")


def test_a_huge_file_is_refused_from_its_header():
    Image.new("L", (8, 8)).save("a.png")
    data = bytearray(Path("a.png").read_bytes())
    data[16:24] = struct.pack(">II", 50_000, 50_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("a.png").write_bytes(data)
    assert "2,500 megapixels, and the limit is 1,000" in failure("a.png", "b.png")
