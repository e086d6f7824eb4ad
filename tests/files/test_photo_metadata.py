"""Metadata of photos is kept as bytes, unless it has become false."""

import io
import struct
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from conftest import db
from file_helpers import NOTE, OWNER, camera_exif, failure, run, segment, xmp_with
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, IptcImagePlugin, PngImagePlugin
from PIL.ExifTags import Base

from kdenoise.files.codecs import jpeg
from kdenoise.files.formats import read_pictures
from kdenoise.files.metadata import exif, xmp
from kdenoise.files.metadata.ifd import Directories

IPTC = b"\x1c\x02\x74\0\x09No rights"
PHOTOSHOP = b"Photoshop 3.0\0" + b"8BIM\4\4\0\0" + struct.pack(">I", len(IPTC)) + IPTC
GAIN_MAP = xmp_with(
    'hdrgm:Version="1.0" dc:title="Mine"',
    '<Container:Directory><Container:Item Item:Semantic="GainMap"/></Container:Directory>',
)


def save_jpeg(pixels, *segments, **options):
    Image.fromarray(pixels).save("a.jpg", extra=b"".join(segments), **options)


def test_every_segment_of_a_jpeg_is_kept(noisy_color):
    extras = [segment(0xED, PHOTOSHOP), segment(0xE5, b"a maker's own"), segment(0xFE, OWNER)]
    save_jpeg(noisy_color, *extras, exif=camera_exif(6), xmp=xmp_with('tiff:Orientation="6"'))
    assert Image.open(run("a.jpg", "b.jpg")).applist == Image.open("a.jpg").applist


def test_content_credentials_are_dropped(color):
    save_jpeg(color, segment(0xEB, b"JP\0\1 a signature of the pixels"))
    assert b"signature" not in Path(run("a.jpg", "b.jpg")).read_bytes()


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_rights_and_notes_go_to_other_formats_and_back(color, suffix):
    save_jpeg(color, segment(0xED, PHOTOSHOP), comment=OWNER, exif=camera_exif(6))
    back = Image.open(run(run("a.jpg", f"b.{suffix}"), "c.jpg"))
    assert IptcImagePlugin.getiptcinfo(back) == {(2, 116): b"No rights"}
    assert back.getexif()[Base.Copyright].encode("latin-1") == OWNER
    assert back.getexif().get(Base.Orientation, 1) == 1
    assert back.info["exif"].index(NOTE) == camera_exif().index(NOTE)
    caption = back.info.get("comment") or back.getexif()[270].encode("latin-1")
    assert caption == OWNER


def test_long_xmp_is_split_for_jpeg_and_joined_again(color):
    text = PngImagePlugin.PngInfo()
    text.add_itxt(
        "XML:com.adobe.xmp", xmp_with(elements=f"<dc:a>{'long' * 40_000}</dc:a>").decode()
    )
    Image.fromarray(color).save("a.png", pnginfo=text)
    packet = Image.open(run(run(run("a.png", "b.jpg"), "c.jpg"), "d.png")).info["xmp"]
    assert ElementTree.fromstring(packet).find(".//{d}a").text == "long" * 40_000
    assert b"HasExtendedXMP" not in packet


@pytest.mark.parametrize("progressive", [False, True])
def test_a_gain_map_stays_where_the_index_says(noisy_color, gray, progressive):
    options = {"append_images": [Image.fromarray(gray)], "progressive": progressive}
    Image.fromarray(noisy_color).save("a.jpg", "MPO", save_all=True, **options)
    before, after = Image.open("a.jpg"), Image.open(run("a.jpg", "b.jpg"))
    first, second = after.mpinfo[0xB002]
    assert first["Size"] + second["Size"] == Path("b.jpg").stat().st_size
    before.seek(1)
    after.seek(1)
    np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize(("target", "trailer"), [("b.png", b"map"), ("b.jpg", b"")])
def test_xmp_lists_no_gain_map_that_is_not_there(color, target, trailer):
    save_jpeg(color, xmp=GAIN_MAP)
    Path("a.jpg").write_bytes(Path("a.jpg").read_bytes() + trailer)
    [description] = ElementTree.fromstring(Image.open(run("a.jpg", target)).info["xmp"])[0]
    assert (description.attrib, len(description)) == ({"{d}title": "Mine"}, 0)


def test_a_tiff_is_turned_once(color):
    tags = [(274, 3, 1, 6), (700, 1, None, xmp_with('tiff:Orientation="6"'))]
    tifffile.imwrite("a.tif", color[:20, :30], extratags=tags, compression="lzw")
    for target in ("b.tif", "b.png"):
        shown = read_pictures(Path(run("a.tif", target, strength=0)))[0].pixels
        np.testing.assert_array_equal(shown, np.rot90(color[:20, :30], -1))
    assert b'Orientation="1"' in Image.open("b.png").info["xmp"]


def save_png(pixels, **chunks):
    Image.fromarray(pixels).save("a.png")
    data, extra = Path("a.png").read_bytes(), io.BytesIO()
    for name, body in chunks.items():
        PngImagePlugin.putchunk(extra, name.encode(), body)
    Path("a.png").write_bytes(data[:33] + extra.getvalue() + data[33:])


def test_png_chunks_are_kept_unless_they_describe_the_old_data(color):
    true = {"mDCV": bytes(24), "cLLI": b"12345678", "bKGD": b"\0a\0b\0c", "prVt": b"private"}
    false = {"sBIT": b"\5\6\5", "iDOT": b"offsets", "caBX": b"signature"}
    save_png(color, **true, **false)
    data = Path(run("a.png", "b.png")).read_bytes()
    assert {name for name, body in (true | false).items() if name.encode() + body in data} == {
        *true
    }


@pytest.mark.parametrize("chunk", [{"gAMA": struct.pack(">I", 100_000)}, {"cICP": b"\1\x08\0\1"}])
@pytest.mark.parametrize("target", ["b.tif", "b.jpg"])
def test_linear_light_gets_a_profile_in_other_formats(chunk, target):
    save_png(np.full((8, 8, 3), 55, np.uint8), **chunk)
    result = Image.open(run("a.png", target))
    profile = io.BytesIO(result.info["icc_profile"])
    shown = ImageCms.profileToProfile(result, profile, ImageCms.createProfile("sRGB"))
    np.testing.assert_allclose(shown, 128, atol=1)


def test_pq_goes_only_where_it_can_be_named(color):
    save_png(color, cICP=b"\x09\x10\0\1")
    assert "HDR" in failure("a.png", "b.tif")
    for suffix in ("png", "avif", "heic"):
        assert read_pictures(Path(run("a.png", f"b.{suffix}")))[0].cicp == (9, 16)


def test_pnm_comments_are_kept():
    Path("a.pgm").write_bytes(b"P5\n# one\n# two\n8 8\n255\n" + bytes(64))
    assert Path(run("a.pgm", "b.pgm")).read_bytes().startswith(b"P5\n# one\n# two\n8 8")
    assert Image.open("b.pgm").size == (8, 8)


def test_a_misnamed_photo_is_read_by_its_contents(color):
    Image.fromarray(color).save("a.heic", "PNG")
    np.testing.assert_array_equal(Image.open(run("a.heic", "b.png", strength=0)), color)


@pytest.mark.parametrize("quality", [50, 75, 95])
def test_a_jpeg_that_does_not_change_loses_next_to_nothing(color, quality):
    save_jpeg(color, quality=quality)
    assert db(Image.open("a.jpg"), Image.open(run("a.jpg", "b.jpg", strength=0))) > 45


damage = st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), max_size=8)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(damage, st.integers(0, 250), st.booleans())
def test_damaged_exif_raises_nothing_and_does_not_grow(changes, length, big):
    data = bytearray(camera_exif(6)[6:])
    for at, value in changes:
        data[at % len(data)] = value
    data = bytes(data[:length])
    assert len(exif.upright(data, sideways=True)) == len(data)
    assert len(exif.rebuilt(Directories(data), big=big) or b"") <= 10 * len(data)
    index = b"MPF\0" + data.replace(struct.pack(">H", Base.Copyright), b"\xb0\x02")
    assert len(jpeg._moved(index, 1000, -50)) == len(index)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(damage)
def test_damaged_xmp_raises_nothing_and_does_not_grow(changes):
    data = bytearray(GAIN_MAP)
    for at, value in changes:
        data[-at] = value
    assert len(xmp.upright(xmp.without_attachments(bytes(data)))) <= len(data)
