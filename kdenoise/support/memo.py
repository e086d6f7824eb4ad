"""Results that several threads need, each worked out once."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any


class Memo:
    """Keeps the `size` results that were used last. A thread waits for one that is under way."""

    def __init__(self, size: int) -> None:
        self._cell: Callable[[Hashable], tuple[threading.Lock, list[Any]]]
        self._cell = lru_cache(size)(lambda _: (threading.Lock(), []))

    def __call__[Result](self, key: Hashable, work: Callable[[], Result]) -> Result:
        lock, result = self._cell(key)
        with lock:
            if not result:
                result.append(work())
        return result[0]
