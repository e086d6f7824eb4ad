"""Noticing a fork, which copies none of the threads that a Keras backend has started."""

import os

_used_in: int | None = None


def refuse_if_forked() -> None:
    """Call this before using the backend. A forked copy would wait for its threads for ever."""
    global _used_in
    _used_in = _used_in or os.getpid()
    if _used_in != os.getpid():
        raise RuntimeError(
            "this model runs through Keras, which hangs in a process that was forked after it "
            'had run. Use multiprocessing.get_context("spawn"), or export the model to .tflite'
        )
