"""A stack that is never in memory as a whole."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Pages:
    """Stands in for a picture's pixels, and makes each page when it is asked for.

    It is not an array, so that code which needs all the pixels fails, and reads nothing by chance.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    page_shape: tuple[int, ...]  # the end of `shape`
    page: Callable[[int], np.ndarray]  # by its number, in C order

    def __len__(self) -> int:
        return math.prod(self.shape[: -len(self.page_shape)])

    def __getitem__(self, number: int) -> np.ndarray:
        return self.page(number)

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.page, range(len(self)))

    def __array__(self, *_: object, **__: object) -> np.ndarray:
        raise TypeError("these pixels are read a page at a time")

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize
