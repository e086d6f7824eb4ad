"""The formats: their suffixes, what each can hold, and which module reads and writes it."""

import importlib
import re
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType


@dataclass(frozen=True)
class Format:
    """A format whose module has `read(path, room)` and `write(file, pictures, request)`.

    The module may also have `obstacle(picture)`, for what else it cannot write, and
    `default_suffix(path)`, for a file that it reads but could not write again.
    """

    name: str
    module: str
    suffixes: str
    signature: bytes | None = None  # photos are often misnamed, so their contents decide
    packages: str | None = None  # the optional ones that the module needs
    dtypes: str | None = "uint8"  # None is any
    photo: bool = True  # it holds one plane of gray or RGB, and not stacks of any values
    many: bool = False  # it holds several pictures
    alpha: bool = True
    icc: bool = True
    cicp: bool = False
    whites: tuple[int, ...] | range = ()  # the levels of white below a dtype's maximum
    side: int = 2**31 - 1
    memory: int = 1  # what its encoder needs, as a multiple of what JPEG's does

    def load(self) -> ModuleType:
        """Modules are imported when a file needs them, since some take long."""
        try:
            return importlib.import_module(f"kdenoise.files.codecs.{self.module}")
        except ModuleNotFoundError as error:
            if self.packages is None:
                raise
            raise ValueError(
                f"{self.name} files need a library that is not installed ({error.name}); "
                f"run: pip install --upgrade {self.packages}"
            ) from None


_DEEP, _VIDEO = "uint8 uint16", (1023, 4095)
_RAW = (
    "3fr arw bay cap cr2 cr3 crw dcr dcs dng drf erf fff iiq k25 kdc mdc mef mos mrw nef nrw orf "
    "ori pef ptx pxn raf rw2 rwl sr2 srf srw sti x3f"
)
TIFF = Format("TIFF", "tiff", "tif tiff btf", dtypes=None, photo=False, many=True)
RAW = Format("RAW", "raw", _RAW, packages="rawpy")
FORMATS = (
    Format("JPEG", "jpeg", "jpg jpeg jpe jfif", rb"\xff\xd8\xff", alpha=False, side=65500),
    Format("PNG", "png", "png", rb"\x89PNG", dtypes=_DEEP, cicp=True),
    TIFF,
    Format("WebP", "webp", "webp", rb"RIFF....WEBP", side=16383, memory=2),
    Format(
        "AVIF", "avif", "avif", rb"....ftypavi", dtypes=_DEEP, cicp=True, whites=_VIDEO, memory=3
    ),
    Format(
        "HEIC",
        "heif",
        "heic heif hif",
        rb"....ftyphe[iv]",
        packages="pillow-heif",
        dtypes=_DEEP,
        many=True,
        cicp=True,
        whites=_VIDEO,
    ),
    Format("JPEG XL", "jxl", "jxl", rb"\xff\x0a|....JXL ", "pillow-jxl-plugin pylibjxl", memory=2),
    Format("BMP", "bmp", "bmp", rb"BM", alpha=False, icc=False),
    Format(
        "PNM", "pnm", "pnm ppm pgm pbm", dtypes=_DEEP, alpha=False, icc=False, whites=range(65535)
    ),
    Format(
        "MRC",
        "mrc",
        "mrc mrcs map rec st ali",
        dtypes="int8 uint8 int16 uint16 float16 float32",
        photo=False,
    ),
    Format("FITS", "fits", "fits fit fts", packages="astropy", dtypes=None, photo=False, many=True),
    Format("NPY", "npy", "npy", dtypes=None, photo=False),
    RAW,
)
_BY_SUFFIX = {f".{suffix}": each for each in FORMATS for suffix in each.suffixes.split()}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _BY_SUFFIX


def named_by(path: Path) -> Format:
    if not is_image(path):
        names = ", ".join(each.name for each in FORMATS)
        raise ValueError(f"{path} is not named as an image; the formats are {names}")
    return _BY_SUFFIX[path.suffix.lower()]


def to_write(path: Path) -> Format:
    if named_by(path) is RAW:
        raise ValueError(f"cannot write {path}: camera RAW files are only read; use .tif")
    return named_by(path)


def found_in(path: Path) -> Format:
    named = named_by(path)
    if named.signature is None:
        return named
    with path.open("rb") as file:
        start = file.read(16)
    for each in FORMATS:
        if each.signature and re.match(each.signature, start, re.DOTALL):
            return each
    if start[4:8] != b"ftyp":  # HEIC and AVIF have further brands
        raise ValueError("it is not an image, or its header is damaged")
    return named
