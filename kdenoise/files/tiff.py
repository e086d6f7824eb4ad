"""TIFF files, through tifffile."""

from kdenoise.files.tiff_reading import read
from kdenoise.files.tiff_writing import write

__all__ = ["read", "write"]
