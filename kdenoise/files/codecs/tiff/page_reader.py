"""Reading the pages of a TIFF stack one by one, after the file has been parsed and closed."""

import threading
from contextlib import closing
from pathlib import Path

import numpy as np
from tifffile import TiffFile, TiffPageSeries

from kdenoise.files.codecs.tiff.damage import refusing_damage
from kdenoise.files.pages import Pages


class PageReader:
    """The file is open only while a page is read, so a result can take its name on Windows."""

    def __init__(self, path: Path, file: TiffFile) -> None:
        self._path, self._file, self._lock = path, file, threading.Lock()

    def __call__(self, series: TiffPageSeries) -> Pages:
        first, handle = series.keyframe, self._file.filehandle
        # ImageJ's largest files describe their first page alone, and the others follow it.
        block = series.dataoffset if series.is_truncated else None
        stored = series.dtype.newbyteorder(self._file.byteorder)

        def page(number: int) -> np.ndarray:
            try:
                with self._lock, closing(handle), refusing_damage():
                    handle.open()
                    if block is None:
                        return series[number].asarray(maxworkers=1)  # type: ignore[union-attr]
                    at = block + number * first.nbytes
                    return handle.read_array(stored, first.size, at).reshape(first.shape)
            except MemoryError:
                raise
            except Exception as error:  # each decoder has its own exceptions for a damaged file
                raise ValueError(
                    f"cannot read page {number + 1} of {self._path}: {error}"
                ) from error

        return Pages(series.shape, series.dtype, first.shape, page)
