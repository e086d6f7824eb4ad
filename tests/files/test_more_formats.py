"""HEIC, AVIF, JPEG XL, camera RAW, MRC, FITS and NPY."""

import sys
from pathlib import Path

import imagecodecs
import mrcfile
import numpy as np
import pillow_heif
import pylibjxl
import pytest
import tifffile
from astropy.io import fits
from conftest import db
from file_helpers import OWNER, camera_exif, failure, run
from PIL import Image
from PIL.ExifTags import IFD, Base

import kdenoise
from kdenoise.files.formats import read_pictures

WIDE = imagecodecs.cms_profile("adobergb")


def noise(*shape):
    return np.random.default_rng(0).normal(900, 30, shape)


def shown(path):
    [picture] = read_pictures(Path(path))
    return picture


def save_heic(pixels, mode, **options):
    pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes()).save("a.heic", **options)


@pytest.mark.parametrize("suffix", ["heic", "avif", "jxl"])
def test_alpha_orientation_profile_and_exif(color, suffix):
    pixels = np.dstack([color[:64, :96], np.tile(np.uint8([255, 128]).repeat(48), (64, 1))])
    metadata = {"exif": camera_exif(6), "icc_profile": WIDE, "quality": 90}
    if suffix == "heic":
        save_heic(pixels, "RGBA", **metadata)
    elif suffix == "avif":
        Image.fromarray(pixels).save("a.avif", **metadata | {"exif": camera_exif(6)})
    else:  # where the EXIF does not turn the picture
        turned = np.rot90(pixels, -1).copy()
        Path("a.jxl").write_bytes(pylibjxl.encode(turned, exif=camera_exif(6)[6:], icc=WIDE))
    result = shown(run(f"a.{suffix}", f"b.{suffix}", strength=0))
    assert db(np.rot90(pixels, -1), result.pixels) > 33
    assert result.icc == WIDE
    assert b"X100" in result.exif
    assert db(np.rot90(pixels, -1), Image.open(run(f"b.{suffix}", "c.png", strength=0))) > 33


@pytest.mark.parametrize("suffix", ["heic", "avif", "jxl"])
def test_exif_is_not_encoded_anew(color, suffix):
    Image.fromarray(color[:64, :64]).save("a.png", exif=camera_exif())
    assert OWNER in shown(run(run("a.png", f"b.{suffix}"), f"c.{suffix}")).exif


@pytest.mark.parametrize("suffix", ["heic", "avif", "jxl"])
def test_ten_bits_stay_deep(color, suffix):
    pixels = color[:64, :64] * np.uint16(4)
    if suffix == "heic":
        save_heic(pixels << 6, "RGB;16", quality=90)
    else:
        encode = imagecodecs.avif_encode if suffix == "avif" else imagecodecs.jpegxl_encode
        Path(f"a.{suffix}").write_bytes(encode(pixels, 95, bitspersample=10))
    [written] = kdenoise.denoise_files(f"a.{suffix}", strength=0).written.values()
    result = shown(written)
    assert (written.suffix, result.white) == (
        (".png", None) if suffix == "jxl" else (f".{suffix}", 1023)
    )
    assert db(pixels / 1023, result.full_range().pixels / 65535, peak=1) > 35


@pytest.mark.parametrize(("kind", "samples"), [("gray", 3), ("rgb", 5)])
def test_further_channels_of_a_jxl_are_not_taken_for_colour(kind, samples):
    pixels = np.zeros((20, 30, samples), np.uint8)
    Path("a.jxl").write_bytes(imagecodecs.jpegxl_encode(pixels, photometric=kind, frames=False))
    assert "further channels" in failure("a.jxl", "b.tif")


def test_a_heic_keeps_all_of_its_images(color):
    file = pillow_heif.from_pillow(Image.fromarray(color[:64, :64]))
    file.add_from_pillow(Image.fromarray(color[64:128, :96]))
    file.save("a.heic", primary_index=1)
    result = pillow_heif.open_heif(run("a.heic", "b.heic"))
    assert ([image.size for image in result], result.size) == ([(64, 64), (96, 64)], (96, 64))


@pytest.mark.parametrize("suffix", ["jpg", "webp", "avif", "heic", "jxl", "tif"])
def test_a_lossy_file_keeps_about_its_size(color, suffix):
    source = Path(f"a.{suffix}")
    if suffix == "heic":
        save_heic(color, "RGB", quality=50)
    elif suffix == "jxl":
        source.write_bytes(imagecodecs.jpegxl_encode(color, 80))
    elif suffix == "tif":
        tifffile.imwrite(source, color, compression="jpeg", compressionargs={"level": 80})
    else:
        Image.fromarray(color).save(source, quality=75)
    result = Path(run(source, f"b.{suffix}", strength=0))
    assert 0.75 < result.stat().st_size / source.stat().st_size < 1.3
    assert db(color, shown(result).pixels) > db(color, shown(source).pixels) - 2


def save_dng(path, orientation=1):
    """A gray card, under a light in which the sensor's red is half and its blue a quarter."""
    mosaic = np.tile(np.array([[450, 900], [900, 225]]), (32, 48)) + noise(64, 96) - 900
    srgb = (3241, -1537, -499, -969, 1876, 42, 56, -204, 1057)
    tags = [
        *((271, "s", 0, "Maker"), (272, "s", 0, "X100"), (274, 3, 1, orientation)),
        *((33421, 3, 2, (2, 2)), (33422, 1, 4, (0, 1, 1, 2)), (34855, 3, 1, 6400)),
        *((50706, 1, 4, (1, 4, 0, 0)), (50717, 3, 1, 4095), (50778, 3, 1, 21)),
        (50721, 10, 9, [part for value in srgb for part in (value, 1000)]),
        (50728, 5, 3, (1, 2, 1, 1, 1, 4)),
    ]
    tifffile.imwrite(path, mosaic.astype("u2"), photometric="cfa", extratags=tags, metadata=None)


def test_raw_is_developed_with_the_cameras_white_balance():
    save_dng("a.dng", orientation=6)
    [written] = kdenoise.denoise_files("a.dng").written.values()
    pixels, exif = tifffile.imread(written), Image.open(written).getexif()
    assert (written.name, pixels.dtype, pixels.shape) == ("a_denoised.tif", "u2", (96, 64, 3))
    np.testing.assert_allclose(pixels.mean(axis=(0, 1)) / 65535, 0.506, atol=0.015)  # 22 % gray
    assert pixels.std() < 0.7 * shown("a.dng").pixels.std()
    assert (exif[Base.Model], exif.get(Base.Orientation, 1)) == ("X100", 1)
    assert exif.get_ifd(IFD.Exif)[Base.ISOSpeedRatings] == 6400


@pytest.mark.parametrize(
    ("format", "names"), [(None, ["a.tif", "a.JPG"]), ("jpg", ["a_DNG.jpg", "a.JPG"])]
)
def test_a_raw_and_a_jpeg_of_one_name_do_not_collide(color, format, names):
    Path("card").mkdir()
    save_dng("card/a.DNG")
    Image.fromarray(color[:16, :16]).save("card/a.JPG")
    written = kdenoise.denoise_files("card", format=format).written.values()
    assert [(path.name, Image.open(path).width) for path in written] == [
        *zip(names, (96, 16), strict=True)
    ]


def test_a_missing_library_is_named_with_its_command(monkeypatch):
    save_dng("a.dng")
    monkeypatch.setitem(sys.modules, "rawpy", None)
    monkeypatch.delitem(sys.modules, "kdenoise.files.codecs.raw", raising=False)
    assert "pip install --upgrade rawpy" in failure("a.dng", "b.tif")


@pytest.mark.parametrize(("dtype", "asked"), [("<i2", None), (">f4", None), ("<u2", "float32")])
def test_mrc_keeps_its_header(dtype, asked):
    with mrcfile.new("a.mrc", noise(5, 32, 32).astype(dtype)) as file:
        file.voxel_size, file.header.mz, file.header.origin = 1.5, 40, (1, 2, 3)
        file.set_extended_header(np.frombuffer(b"tilt angles!", "V1"))
        header = file.header.copy()
    with mrcfile.open(run("a.mrc", "b.mrc", dtype=asked)) as file:
        changed = {name for name in header.dtype.names if np.any(header[name] != file.header[name])}
        assert changed <= {"dmin", "dmax", "dmean", "rms", asked and "mode"}
        assert (file.data.dtype, file.extended_header.tobytes()) == (
            asked or dtype,
            b"tilt angles!",
        )
        assert file.header.rms == pytest.approx(file.data.std(), rel=1e-3)
        assert file.data.std() < 15


@pytest.mark.parametrize("kind", ["uint16", "float32", "scaled"])
@pytest.mark.parametrize("asked", [None, "float32"])
def test_fits_keeps_its_header_its_blanks_and_its_other_units(kind, asked):
    image = fits.ImageHDU(noise(2, 32, 32).astype("i2" if kind == "scaled" else kind), name="CCD")
    image.header["CRVAL1"] = (83.6, "degrees")
    if kind == "scaled":
        image.data[:, :4] = -1
        image.header.update(BSCALE=0.5, BZERO=10, BLANK=-1)
    errors = fits.ImageHDU(noise(32, 32), name="ERR")
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1, 2])])
    fits.HDUList([fits.PrimaryHDU(), image, errors, table]).writeto("a.fits", checksum=True)
    run("a.fits", "b.fits", dtype=asked)
    with fits.open("a.fits") as before, fits.open("b.fits") as after:
        assert [unit.verify_checksum() for unit in after] == [1] * 4
        assert after[1].header["BITPIX"] == (-32 if asked else before[1].header["BITPIX"])
        assert str(after[1].header.cards["CRVAL1"]) == str(before[1].header.cards["CRVAL1"])
        old, new = before[1].data, after[1].data
        np.testing.assert_array_equal(np.isnan(new), np.isnan(old))
        assert np.nanmean(new) == pytest.approx(np.nanmean(old), abs=2)
        assert np.nanstd(new) < np.nanstd(old) / 2
        np.testing.assert_array_equal(after[2].data, errors.data)
        assert list(after[3].data["flux"]) == [1, 2]


@pytest.mark.parametrize("shape", [(32, 32), (5, 32, 32), (32, 32, 2), (32, 32, 4)])
def test_npy_keeps_its_dtype_and_order_and_has_no_alpha(shape):
    np.save("a.npy", noise(*shape).astype(">f4", order="F"))
    result = np.load(run("a.npy", "b.npy"))
    assert (result.shape, result.dtype, np.isfortran(result)) == (shape, ">f4", True)
    assert result.std() < 12


def test_npy_is_never_unpickled():
    np.save("a.npy", np.array([[{}, {}]]))
    assert "Python objects" in failure("a.npy", "b.npy")


@pytest.mark.parametrize("suffix", ["heic", "avif", "jxl", "mrc", "fits", "npy", "dng"])
def test_files_that_are_cut_short_are_refused(noisy_gray, suffix):
    path = Path(f"a.{suffix}")
    if suffix == "dng":
        save_dng(path)
    else:
        np.save("plain.npy", noisy_gray)
        run("plain.npy", path, strength=0)
        Path("plain.npy").unlink()
    path.write_bytes(path.read_bytes()[: int(0.7 * path.stat().st_size)])
    assert f"cannot read {path}" in failure(path.name, "b.tif")


def test_a_lossy_file_without_noise_is_not_encoded_again():
    Image.linear_gradient("L").resize((64, 64)).save("a.webp", quality=95)
    assert Path(run("a.webp", "b.webp")).read_bytes() == Path("a.webp").read_bytes()


@pytest.mark.parametrize(("suffix", "error"), [("avif", 0), ("jxl", 0), ("webp", 0), ("heic", 2)])
def test_lossy_formats_keep_a_detailed_alpha(noisy_color, gray, suffix, error):
    Image.fromarray(np.dstack([noisy_color, gray])[:64, :64]).save("a.png")
    before = shown(run("a.png", f"b.{suffix}", quality=60, strength=0)).pixels[..., 3]
    after = shown(run(f"b.{suffix}", f"c.{suffix}")).pixels[..., 3]
    np.testing.assert_allclose(after, before.astype(int), atol=error)


@pytest.mark.parametrize("suffix", ["tif", "fits", "npy"])
def test_nan_comes_back_and_fits_no_integer(suffix):
    pixels = noise(32, 32).astype(np.float32)
    pixels[:5] = np.nan
    np.save("a.npy", pixels)
    assert "cannot hold NaN" in failure("a.npy", f"b.{suffix}", dtype="uint16")
    result = shown(run("a.npy", f"b.{suffix}")).pixels
    np.testing.assert_array_equal(np.isnan(result), np.isnan(pixels))
    assert np.nanstd(result) < 15
