"""The one way in which work is shared among threads."""

import os
import threading
from collections.abc import Callable, Iterable

_MOST_THREADS = 16  # they share Python's lock, and each needs memory for its own tile
_local = threading.local()


def cores() -> int:
    return os.process_cpu_count() or 1


def free_cores() -> int:
    """The cores that this thread may fill: all of them, or its part within a `share_out`."""
    return getattr(_local, "cores", None) or min(cores(), _MOST_THREADS)


def stop_if_cancelled() -> None:
    """Raise if the work that this thread is part of has failed elsewhere, or was interrupted."""
    if any(getattr(_local, "failures", ())):
        raise _Cancelled


class _Cancelled(BaseException):
    """Not an `Exception`, so that a handler for one item's errors lets it through."""


def share_out[Item](
    function: Callable[[Item], object], items: Iterable[Item], most: int = _MOST_THREADS
) -> None:
    """Call `function` on each item, in this thread and in others, until one call raises.

    Calls may nest. The inner one then gets its part of the cores, and stops with the outer one.
    A `ThreadPoolExecutor` does neither, and refuses a thread that outlives the main one.
    """
    items, available = list(items), free_cores()
    threads = max(1, min(most, available, len(items)))
    pending = iter(items)
    errors: list[BaseException] = []
    failures = (*getattr(_local, "failures", ()), errors)

    def work() -> None:
        outer = dict(vars(_local))
        _local.cores, _local.failures = available // threads, failures
        try:
            for item in pending:
                stop_if_cancelled()
                function(item)
        except BaseException as error:  # an interrupt too must stop the others
            errors.append(error)
        finally:
            vars(_local).clear()
            vars(_local).update(outer)

    others = [threading.Thread(target=work) for _ in range(threads - 1)]
    for thread in others:
        thread.start()
    work()
    for thread in others:
        try:
            thread.join()
        except KeyboardInterrupt as error:
            errors.append(error)
            thread.join()
    if errors:
        raise errors[0]
