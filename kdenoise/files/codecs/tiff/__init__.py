"""TIFF files, through tifffile."""

from kdenoise.files.codecs.tiff.reading import read
from kdenoise.files.codecs.tiff.writing import write

__all__ = ["read", "write"]
