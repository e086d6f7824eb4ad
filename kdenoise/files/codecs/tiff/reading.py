"""Reading TIFF files, with their pages, axes, masks and tags."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TiffFile, TiffPage

from kdenoise.files.codecs.tiff.damage import refusing_damage
from kdenoise.files.codecs.tiff.page_reader import PageReader
from kdenoise.files.codecs.tiff.stored import DESCRIPTION, GDAL_NODATA, IPTC, XMP, Page, Stored
from kdenoise.files.limits import check_size, count_pixels
from kdenoise.files.metadata import exif, ifd, ome
from kdenoise.files.metadata.colour import cmyk_to_rgb
from kdenoise.files.metadata.ifd import Directories, FileBytes
from kdenoise.files.picture import Picture
from kdenoise.pixels.axes import Layout
from kdenoise.pixels.ranges import white

_INK_SET, _X_RESOLUTION, _Y_RESOLUTION = 332, 282, 283
# Photoshop would show its noisy layers in place of the result, and content credentials sign the
# old pixels.
_FALSE = (37724, 52545)
_PER_INCH = {RESUNIT.INCH: 1.0, RESUNIT.CENTIMETER: 2.54}
# Tags that the writer sets, or that hold for the old encoding only.
_ENCODING = {
    *tifffile.TIFF.TAG_FILTERED,
    *(254, 255, 282, 283, 288, 289, 292, 293, 296, 347, *range(512, 522), *range(529, 533), 50674),
    *_FALSE,
}
# Each of these would read other files too, or would rescale the values.
_PLAIN: dict[str, Any] = dict.fromkeys(("is_mmstack", "is_ndtiff", "is_mdgel", "_multifile"), False)
_HELD_PAGES = 12  # of a stack that is read by pages: a plane, its neighbours and its result
_CUT = "it is cut short or damaged: {} beyond the end of the file"

type Part = tuple[list[TiffPage], Any]  # pages, and the series or page that decodes them


def read(path: Path, room: float, by_pages: str = "") -> list[Picture]:
    try:
        with refusing_damage(), TiffFile(path, **_PLAIN) as file, path.open("rb") as handle:
            source = Directories(FileBytes(handle))
            parts = _parts(file, _pages(file, source))
            masked = any(_is_mask(pages[0]) for pages, _ in parts)
            lazy = [not masked and _can_stream(*part, by_pages) for part in parts]
            _check_sizes(parts, lazy, room)
            read_pages = PageReader(path, file)
            pictures = [
                _picture(path, file, source, pages, part, read_pages if streams else None)
                for (pages, part), streams in zip(parts, lazy, strict=True)
            ]
            # These descriptions say how this file is laid out, and hold for no other format.
            laid_out = file.is_imagej or file.is_shaped or file.pages.first.is_ome
            tags = exif.rebuilt(source, without=(DESCRIPTION,) if laid_out else ())
            pictures[0] = replace(pictures[0], exif=tags)
    except tifffile.TiffFileError as error:
        raise ValueError(f"it is cut short or damaged: {error}") from None
    if not any(picture.role == "image" for picture in pictures):
        pictures[0] = replace(pictures[0], role="image")
    return _with_masks(pictures)


def _can_stream(pages: list[TiffPage], part: Any, kinds: str) -> bool:
    """Whether a part is a stack of pages that need nothing from each other to be understood."""
    page = pages[0]
    stacked = part.size > page.size and _ends_as(part.axes, page) and page.imagedepth == 1
    whole = part.size == len(pages) * page.size or part.is_truncated if stacked else False
    return whole and _is_plain(page) and not any(page.extrasamples[1:]) and part.dtype.kind in kinds


def _check_sizes(parts: list[Part], lazy: list[bool], room: float) -> None:
    pixels = nbytes = 0
    for (pages, part), streams in zip(parts, lazy, strict=True):
        count = count_pixels(part.size, pages[0].samplesperpixel)
        check_size(count, streamed=True)
        held = min(1, _HELD_PAGES * pages[0].size / part.size) if streams else 1
        pixels, nbytes = pixels + round(count * held), nbytes + round(part.nbytes * held)
    check_size(pixels, nbytes, room)


def _pages(file: TiffFile, source: Directories) -> list[TiffPage]:
    """Every page, or a ValueError if the file lacks part of one."""
    pages = [file.pages[index].aspage() for index in range(len(file.pages))]
    if not pages:
        raise ValueError(
            _CUT.format("its first page lies") if source.first else "it holds no image"
        )
    link, size = source.link(pages[-1].offset), len(source.data)
    if link + source.word > size or source.number(link, source.word) not in {
        0,
        *(page.offset for page in pages),
    }:
        raise ValueError(_CUT.format(f"page {len(pages) + 1} lies"))
    for page in list(pages):
        for number, offset in enumerate(page.subifds or ()):
            file.filehandle.seek(offset)
            pages.append(TiffPage(file, (page.index, number)))
    pages = [page for page in pages if page.shape]
    sizes = [count_pixels(page.size, page.samplesperpixel) for page in pages]
    check_size(max(sizes, default=0))
    for page in pages:
        if any(entry.at + entry.size > size for entry in source.listed(page.offset)):
            raise ValueError(_CUT.format(f"a tag of page {page.index + 1} lies"))
        blocks = list(zip(page.dataoffsets, page.databytecounts, strict=False))
        if page.is_contiguous and all(blocks[0]):  # old programs give false byte counts
            blocks = [(page.dataoffsets[0], page.nbytes)]
        elif len(blocks) < math.prod(page.chunked):
            raise ValueError(f"it is damaged: page {page.index + 1} lacks some of its pixels")
        if not file.is_lsm and any(at + count > size for at, count in blocks):
            raise ValueError(_CUT.format(f"the pixels of page {page.index + 1} go"))
    return pages


def _parts(file: TiffFile, pages: list[TiffPage]) -> list[Part]:
    """The pages in stacks, as far as the metadata or their likeness make them so."""
    present = sum(page.size for page in pages)
    if file.is_ome and (declared := ome.declared_values(file.ome_metadata or "")) > present:
        if not ome.spans_files(file.ome_metadata or ""):
            check_size(declared)
        file.is_ome = False  # tifffile would make up the planes that are not in this file
    unused = {page.offset: page for page in pages}
    parts: list[Part] = []
    for series in (level for each in file.series for level in each.levels):
        if series.is_truncated and (series.dataoffset or 0) + series.nbytes > file.filehandle.size:
            raise ValueError(_CUT.format("some of its planes lie"))
        offsets = (
            [series.keyframe.offset]
            if series.is_truncated
            else [page.offset if page else 0 for page in series]
        )
        if len(set(offsets)) == len(offsets) and all(offset in unused for offset in offsets):
            parts.append(([unused.pop(offset) for offset in offsets], series))
    parts += [([page], page) for page in unused.values()]
    planes = (file.imagej_metadata or {}).get("images", 1)
    if (
        planes * pages[0].size
        > max(present, sum(part.size for _, part in parts)) * pages[0].samplesperpixel
    ):
        raise ValueError(_CUT.format(f"some of its {planes} planes lie"))
    return sorted(parts, key=lambda part: part[0][0].treeindex)


def _is_scientific(file: TiffFile) -> bool:
    return file.is_imagej or file.is_lsm or file.pages.first.is_ome


def _is_plain(page: TiffPage) -> bool:
    """Whether its values are gray or RGB as they are decoded."""
    kind = page.photometric
    if kind == PHOTOMETRIC.PALETTE:
        return _is_scientific(page.parent)  # in which a palette only tints values
    decoded_to_rgb = kind == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    direct = kind in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
    return (direct or decoded_to_rgb) and page.dtype != bool


def _as_gray_or_rgb(page: TiffPage, pixels: np.ndarray, axes: str) -> tuple[np.ndarray, str]:
    kind = page.photometric
    if _is_mask(page) or _is_plain(page):
        return pixels, axes
    if kind == PHOTOMETRIC.PALETTE and page.colormap is not None and "S" not in axes:
        colours = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        return colours.T.astype(np.uint8)[pixels.astype(np.uint16)], axes + "S"
    if pixels.dtype == bool:
        return (pixels != (kind == PHOTOMETRIC.MINISWHITE)) * np.uint8(255), axes
    four_inks = page.samplesperpixel == 4 and page.tags.valueof(_INK_SET, 1) == 1
    if kind == PHOTOMETRIC.SEPARATED and four_inks:
        inks = np.moveaxis(pixels, axes.index("S"), -1)
        return cmyk_to_rgb(inks, page.iccprofile), axes.replace("S", "") + "S"
    name = getattr(kind, "name", kind)
    raise ValueError(f"{name} TIFF with {page.samplesperpixel} samples is not supported; use RGB")


def _is_mask(page: TiffPage) -> bool:
    return page.is_mask or page.photometric == PHOTOMETRIC.MASK


def _picture(
    path: Path,
    file: TiffFile,
    source: Directories,
    pages: list[TiffPage],
    part: Any,
    read_pages: PageReader | None,
) -> Picture:
    page, axes, scientific = pages[0], part.axes, _is_scientific(file)
    values: Any = read_pages(part) if read_pages else part.asarray(maxworkers=1)
    if not _ends_as(axes, page):  # tifffile's own files may name their axes freely
        values = values.reshape(*values.shape[: _leading(values.shape, page)], *page.shape)
        axes = "Q" * (values.ndim - len(page.axes)) + page.axes
    pixels, axes = _as_gray_or_rgb(page, values, axes)
    converted, kind = pixels is not values, page.photometric
    gray = kind in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
    rgb = "S" in axes and not gray and pixels.shape[axes.index("S")] > 2
    extras = [EXTRASAMPLE(each) for each in page.extrasamples if each < 3]
    level = 2**page.bitspersample - 1 if isinstance(page.bitspersample, int) else 0
    reduced = not converted and pixels.dtype.kind == "u" and level < white(pixels.dtype)
    tags = {entry.code: entry for entry in source.entries(page.offset)}
    as_bytes = {code: source.tag(tags[code]).value for code in (XMP, IPTC) if code in tags}
    per_inch = _PER_INCH.get(page.resolutionunit) if _X_RESOLUTION in tags else None  # type: ignore[call-overload]
    lossy = page.compression == COMPRESSION.JPEG
    stored = Stored(
        path,
        file.byteorder,
        file.is_bigtiff,
        imagej=file.is_imagej and not file.is_micromanager,
        has_levels=any(each.subifds for each in pages),
        has_offsets=file.is_stk or file.is_lsm or file.is_sis,
        dtype=pixels.dtype,
        converted=converted,
        pages=[_page(source, each) for each in pages],
        page_shape=pixels.shape[min(map(axes.index, set(page.axes) & set(axes))) :],
        settings=_settings(page, converted, rgb, axes),
    )
    return Picture(
        pixels,
        Layout(axes, rgb, alpha=any(extras[:1])),
        role="mask" if _is_mask(page) else "preview" if page.is_reduced else "image",
        orientation=1 if scientific else source.integer(page.offset, exif.ORIENTATION) or 1,
        white=level if reduced and level else None,
        inverted=kind == PHOTOMETRIC.MINISWHITE and not converted,
        premultiplied=EXTRASAMPLE.ASSOCALPHA in extras,
        nodata=None if converted else _nodata(page),
        hidden=_behind_later_alpha(pixels, axes, extras),
        icc=None if kind == PHOTOMETRIC.SEPARATED else page.iccprofile,
        xmp=as_bytes.get(XMP),
        iptc=as_bytes.get(IPTC),
        dpi=tuple(side * per_inch for side in page.resolution) if per_inch else None,
        lossy_bytes=sum(page.databytecounts) if lossy else None,
        native=stored,
    )


def _ends_as(axes: str, page: TiffPage) -> bool:
    return axes.endswith(page.axes) and not set(page.axes) & set(axes[: -len(page.axes)])


def _leading(shape: tuple[int, ...], page: TiffPage) -> int:
    """How many of the axes count pages."""
    return max(at for at in range(len(shape) + 1) if math.prod(shape[at:]) == page.size)


def _page(source: Directories, page: TiffPage) -> Page:
    entries = source.entries(page.offset)
    kept = [e for e in entries if e.code not in _ENCODING and e.type not in ifd.POINTER_TYPES]
    plain = (
        page.is_final and page.dataoffsets[0] > 0 and not any(code in page.tags for code in _FALSE)
    )
    return Page(page.treeindex, [*map(source.tag, kept)], page.dataoffsets[0] if plain else None)


def _settings(page: TiffPage, converted: bool, rgb: bool, axes: str) -> dict[str, Any]:
    settings: dict[str, Any] = {"subfiletype": page.subfiletype or None}
    if not converted and not rgb:
        settings["photometric"] = page.photometric
    if page.photometric == PHOTOMETRIC.PALETTE and not converted:
        settings["colormap"] = page.colormap
    if "S" in axes and not converted:
        count = page.samplesperpixel - (3 if rgb else 1)
        settings["extrasamples"] = (*page.extrasamples, *[0] * count)[:count] or None
    ratios = [page.tags.valueof(code) for code in (_X_RESOLUTION, _Y_RESOLUTION)]
    if all(isinstance(ratio, tuple) and len(ratio) == 2 and ratio[1] for ratio in ratios):
        settings |= {"resolution": ratios, "resolutionunit": page.resolutionunit}
    if page.is_tiled and not (page.tilelength % 16 or page.tilewidth % 16):
        settings["tile"] = page.tilelength, page.tilewidth
    if page.imagedepth > 1:
        settings["volumetric"] = True
    if page.compression == COMPRESSION.NONE or page.parent.is_imagej:  # which reads one raw block
        settings["compression"] = None
    return settings


def _nodata(page: TiffPage) -> float | None:
    try:
        return float(page.tags.valueof(GDAL_NODATA, "").replace(",", "."))
    except ValueError, AttributeError:
        return None


def _behind_later_alpha(
    pixels: np.ndarray, axes: str, extras: list[EXTRASAMPLE]
) -> np.ndarray | None:
    """An alpha that follows bands of data is itself no data, and nor is what it hides."""
    if "S" not in axes or not any(extras[1:]):
        return None
    hidden = np.zeros(pixels.shape, bool)
    samples, marks = (np.moveaxis(each, axes.index("S"), 0) for each in (pixels, hidden))
    for at, kind in enumerate(extras, -len(extras)):
        if kind:
            marks[at] = True
            marks |= samples[at] == 0
    return hidden


def _with_masks(pictures: list[Picture]) -> list[Picture]:
    """Each mask page hides pixels of the nearest page of its size before it."""
    planes = [
        (page.index, n, at)
        for n, p in enumerate(pictures)
        for at, page in enumerate(p.native.pages)
    ]
    latest: dict[tuple[int, ...], tuple[int, int]] = {}
    for _, number, at in sorted(planes) if any(p.role == "mask" for p in pictures) else ():
        picture = pictures[number]
        size = tuple(picture.pixels.shape[picture.layout.axes.index(axis)] for axis in "YX")
        if picture.role != "mask":
            latest[size] = number, at
        elif size in latest and "S" not in picture.layout.axes:
            owner, plane = pictures[latest[size][0]], latest[size][1]
            hidden = np.zeros(owner.pixels.shape, bool) if owner.hidden is None else owner.hidden
            mask = picture.pixels.reshape(-1, *size)[at] == 0
            view = hidden.reshape(len(owner.native.pages), -1, *owner.native.page_shape)[plane]
            view |= mask[..., None] if owner.layout.axes.endswith("S") else mask
            pictures[latest[size][0]] = replace(owner, hidden=hidden)
    return pictures
