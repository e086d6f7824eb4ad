"""TIFFs that are uncompressed are changed in a copy, and others are written anew."""

import os
import struct
import uuid
from pathlib import Path

import numpy as np
import pytest
import tifffile
from conftest import python
from file_helpers import NOTE, OWNER, camera_exif, failure, run
from PIL import Image

import kdenoise
from kdenoise.files.formats import read_pictures

both_ways = pytest.mark.parametrize("compression", [None, "zlib"])


def noise(*shape):
    return np.random.default_rng(0).normal(900, 30, shape).astype(np.uint16)


def tags_of(path):
    with tifffile.TiffFile(path) as file:
        return [{tag.code: tag.astuple()[1:4] for tag in page.tags} for page in file.pages]


@both_ways
@pytest.mark.parametrize("container", [{}, {"byteorder": ">"}, {"bigtiff": True}])
def test_every_tag_of_every_page_is_kept(compression, container):
    with tifffile.TiffWriter("a.tif", **container) as file:
        for number, plane in enumerate(noise(3, 32, 32)):
            tags = [
                (33550, "d", 3, (30.0, 30.0, 0.0)),  # GeoTIFF's pixel size
                (34682, "s", 0, b"[Scan]\r\nPixelWidth=1e-9\r\n"),  # FEI's calibration
                (33432, "s", 0, OWNER),
                (286, 5, 1, (7, 3)),
                (65000, "H", 2, (number, 5)),
            ]
            options = {"description": f"at {number} s", "resolution": ((1000, 3), (1000, 7))}
            file.write(plane, extratags=tags, compression=compression, metadata=None, **options)
    for old, new in zip(tags_of("a.tif"), tags_of(run("a.tif", "b.tif")), strict=True):
        assert {code: new[code] for code in old.keys() - {273, 279}}.items() <= old.items()
    assert tifffile.imread("b.tif").std() < 15


@pytest.mark.parametrize("options", [{}, {"dtype": "float32"}])
def test_a_makers_offsets_stay_true(options):
    tifffile.imwrite("a.tif", noise(32, 32), extratags=[(33471, "s", 0, b"[SIS]")])
    Path("a.tif").write_bytes(Path("a.tif").read_bytes() + b"calibration")
    end = Path("a.tif").stat().st_size
    assert Path(run("a.tif", "b.tif", **options)).read_bytes()[:end].endswith(b"calibration")
    assert tifffile.imread("b.tif").std() < 15


@pytest.mark.parametrize("big", [False, True])
def test_exif_survives_a_new_file(color, big):
    Image.fromarray(color).save("a.tif", exif=camera_exif(), big_tiff=big)
    with tifffile.TiffFile(run("a.tif", "b.tif", dtype="uint16")) as file:
        tags = file.pages[0].tags
        assert (file.is_bigtiff, tags["ExifTag"].value["ISOSpeedRatings"]) == (big, 6400)
        assert tags["GPSTag"].value == {"GPSLatitudeRef": "N"}
    assert Path("a.tif").read_bytes().index(NOTE) == Path("b.tif").read_bytes().index(NOTE)


def test_no_resolution_does_not_become_one(gray):
    Image.fromarray(gray).save("a.tif", compression="tiff_lzw")
    assert tifffile.TiffFile(run("a.tif", "b.tif")).pages[0].resolutionunit == tifffile.RESUNIT.NONE
    assert "dpi" not in Image.open(run("a.tif", "b.png")).info


@both_ways
def test_stored_statistics_are_dropped(compression):
    items = '<Item name="STATISTICS_STDDEV" sample="0">30</Item><Item name="UNIT">m</Item>'
    tag = (42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")
    tifffile.imwrite("a.tif", noise(32, 32), extratags=[tag], compression=compression)
    kept = tifffile.TiffFile(run("a.tif", "b.tif")).pages[0].tags[42112].value
    assert kept == '<GDALMetadata><Item name="UNIT">m</Item></GDALMetadata>'


@pytest.mark.parametrize(
    ("dtype", "fill", "text"),
    [("f4", -9999, "-9999"), ("f4", np.finfo("f4").min, "-3.40282e+38"), ("u2", 0, "0")],
)
def test_no_data_comes_back_and_harms_no_neighbour(dtype, fill, text):
    pixels = noise(64, 64).astype(dtype)
    pixels[:, :20] = fill
    tifffile.imwrite("a.tif", pixels, extratags=[(42113, "s", 0, text)])
    result = tifffile.imread(run("a.tif", "b.tif"))
    assert (result[:, :20] == fill).all()
    assert result[:, 20:24].std() < 15
    assert abs(result[:, 20:24].mean() - 900) < 6


def test_a_real_pixel_does_not_become_no_data():
    pixels = noise(64, 64)
    tifffile.imwrite("a.tif", pixels, extratags=[(42113, "s", 0, "900")])
    np.testing.assert_array_equal(tifffile.imread(run("a.tif", "b.tif")) == 900, pixels == 900)


@both_ways
def test_a_mask_page_is_kept_and_obeyed(noisy_color, compression):
    valid = np.arange(160) >= np.full((160, 1), 50)
    with tifffile.TiffWriter("a.tif") as file:
        file.write(noisy_color, metadata=None, compression=compression)
        file.write(valid, photometric="mask", subfiletype=4, metadata=None)
    assert "mask" in failure("a.tif", "b.png")
    image, mask = tifffile.TiffFile(run("a.tif", "b.tif")).pages
    assert mask.is_mask
    np.testing.assert_array_equal(mask.asarray(), valid)
    np.testing.assert_array_equal(image.asarray()[~valid], noisy_color[~valid])
    assert (image.asarray() != noisy_color)[valid].mean() > 0.9


@both_ways
@pytest.mark.parametrize("subifds", [None, 1])
def test_a_preview_stays_a_preview(noisy_color, compression, subifds):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(noisy_color, subifds=subifds, compression=compression, metadata=None)
        file.write(noisy_color[::2, ::2], subfiletype=1, metadata=None)
    assert len(read_pictures(Path("a.tif"))) == 1
    assert Image.open(run("a.tif", "b.png")).size == (160, 160)
    with tifffile.TiffFile(run("a.tif", "b.tif")) as file:
        _, small = file.series[0].levels
        assert (small.keyframe.is_reduced, small.keyframe.is_subifd) == (True, bool(subifds))
        assert (small.asarray() != noisy_color[::2, ::2]).mean() > 0.8


@pytest.mark.parametrize("extras", [(0,), (2,), (0, 2)])
def test_a_further_sample_is_alpha_only_if_the_file_says_so(extras):
    pixels = noise(32, 32, 3 + len(extras))
    tifffile.imwrite("a.tif", pixels, photometric="rgb", extrasamples=extras, compression="zlib")
    page = tifffile.TiffFile(run("a.tif", "b.tif")).pages[0]
    assert page.extrasamples == extras
    kept = (page.asarray() == pixels).all(axis=(0, 1))
    assert list(kept[3:]) == [kind == 2 for kind in extras]


def ome_xml(own, inner):
    space = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return f'<?xml version="1.0"?><OME xmlns="{space}" UUID="{own}">{inner}</OME>'


def ome_image(planes, links):
    return (
        '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" '
        f'SizeX="32" SizeY="32" SizeZ="{planes}" SizeC="1" SizeT="1">{links}</Pixels></Image>'
    )


@both_ways
@pytest.mark.parametrize("companion", [False, True])
@pytest.mark.parametrize("output", [None, "out"])
def test_the_results_of_an_ome_set_name_each_other(compression, companion, output):
    ids = {f"z{z}.ome.tif": uuid.UUID(int=z + 1).urn for z in range(3)}
    links = "".join(
        f'<TiffData FirstZ="{z}" IFD="0"><UUID FileName="{name}">{ids[name]}</UUID></TiffData>'
        for z, name in enumerate(ids)
    )
    inner = ome_image(3, links)
    if companion:
        Path("z.companion.ome").write_text(ome_xml(uuid.UUID(int=9).urn, inner))
        inner = f'<BinaryOnly MetadataFile="z.companion.ome" UUID="{uuid.UUID(int=9).urn}"/>'
    for name, plane in zip(ids, noise(3, 32, 32), strict=True):
        options = {"description": ome_xml(ids[name], inner), "compression": compression}
        tifffile.imwrite(name, plane, metadata=None, **options)
    results = list(kdenoise.denoise_files(list(ids), output).written.values())
    planes = [tifffile.imread(path, is_ome=False) for path in results]
    np.testing.assert_array_equal(tifffile.imread(results[0]), planes)
    assert np.std(planes) < 15


@pytest.mark.parametrize("flavour", ["imagej", "ome", "shaped"])
def test_float32_keeps_the_axes_and_the_units(flavour):
    options = {"metadata": {"axes": "TCYX"}, "photometric": "minisblack", flavour: True}
    tifffile.imwrite("a.tif", noise(3, 2, 32, 32), **options)
    with tifffile.TiffFile(run("a.tif", "b.tif", dtype="float32")) as file:
        [series] = file.series
        assert (series.kind, series.axes, series.dtype) == (flavour, "TCYX", np.float32)
        assert 'Type="uint16"' not in file.pages[0].description
    result = tifffile.memmap("b.tif")
    assert abs(result.mean() - 900) < 2
    assert result.std() < 15
    assert (result % 1 > 0).mean() > 0.9


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True},
        {"ome": True},
        {},
        {"truncate": True},
        {"compression": "jpeg"},
        {"imagej": True, "truncate": True},
        {"compression": "lzw", "metadata": None},
    ],
)
@pytest.mark.parametrize("kept", [0.3, 0.9, 0.99])
def test_a_stack_that_is_cut_short_is_refused(options, kept):
    tifffile.imwrite("a.tif", noise(20, 32, 32).astype(np.uint8), **options)
    os.truncate("a.tif", int(kept * Path("a.tif").stat().st_size))
    assert "cut short" in failure("a.tif", "b.tif")


@pytest.mark.parametrize("planes", [1, 3])
@pytest.mark.parametrize("layout", [{"rowsperstrip": 128}, {"tile": (128, 128)}])
def test_pixels_that_decode_too_short_are_not_made_up(planes, layout):
    pixels = noise(planes, 256, 256)
    tifffile.imwrite("a.tif", pixels, compression="lzw", photometric="minisblack", **layout)
    with tifffile.TiffFile("a.tif", mode="r+") as file:
        page = file.pages[-1]
        counts = page.tags["TileByteCounts" if page.is_tiled else "StripByteCounts"]
        counts.overwrite((*counts.value[:-1], counts.value[-1] // 3))
    assert "lacks some of its pixels" in failure("a.tif", "b.tif")


@pytest.mark.parametrize("options", [{}, {"dtype": "float32"}])
def test_a_stack_with_one_page_for_all_planes(options):
    tifffile.imwrite("a.tif", noise(5, 32, 32), imagej=True, truncate=True)
    result = tifffile.imread(run("a.tif", "b.tif", **options))
    assert result.shape == (5, 32, 32)
    assert result.std(axis=(1, 2)).max() < 15


def test_an_ome_header_that_declares_too_much_is_refused():
    description = ome_xml(uuid.UUID(int=1).urn, ome_image(200_000_000, "<TiffData/>"))
    tifffile.imwrite("a.tif", noise(32, 32), description=description, metadata=None)
    assert "204,800 megapixels" in failure("a.tif", "b.tif")


def test_huge_headers_are_refused_within_a_gigabyte_of_memory():
    pytest.importorskip("resource")
    tifffile.imwrite("z.ome.tif", np.zeros((2, 8, 8), "u1"), metadata={"axes": "ZYX"})
    xml = tifffile.tiffcomment("z.ome.tif").replace('SizeZ="2"', 'SizeZ="200000000"')
    tifffile.tiffcomment("z.ome.tif", xml)
    for name, sizes in {"samples": (1000, 1000, 60_000), "pages": (30_000, 30_000, 1)}.items():
        tifffile.imwrite(
            f"{name}.tif", np.zeros((20, 8, 8), "u1"), compression="zlib", metadata=None
        )
        with tifffile.TiffFile(f"{name}.tif", mode="r+") as file:
            for page in file.pages:
                tags = ("ImageWidth", "ImageLength", "SamplesPerPixel", "RowsPerStrip")
                for tag, size in zip(tags, (*sizes, sizes[1]), strict=True):
                    page.tags[tag].overwrite(size)
    script = """
import kdenoise, resource
denoise_files = kdenoise.denoise_files
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
print(*denoise_files(".", "out").failed.values())
"""
    assert python("-c", script).stdout.count("megapixels, and the limit is") == 3


def test_each_of_many_samples_counts_towards_the_limit():
    tifffile.imwrite("a.tif", noise(256, 256), compression="zlib", metadata=None)
    entry = struct.pack("<HHI", 277, 3, 1)
    data = Path("a.tif").read_bytes().replace(entry + b"\1\0", entry + struct.pack("<H", 60_000))
    Path("a.tif").write_bytes(data)
    assert "3,932 megapixels" in failure("a.tif", "b.tif")


def test_ome_xml_goes_to_no_other_format():
    tifffile.imwrite("a.tif", noise(32, 32), ome=True)
    assert b"<OME" not in Path(run("a.tif", "b.png")).read_bytes()
