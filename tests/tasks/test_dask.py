import dask.array
import numpy as np
import pytest
from distributed import Client, LocalCluster

import kdenoise


def test_the_result_is_lazy_and_bad_arguments_fail_at_once():
    def never():
        raise AssertionError("a block was read")

    stack = dask.array.from_delayed(dask.delayed(never)(), (10_000, 2048, 2048), np.uint16)
    result = kdenoise.denoise(stack)
    assert (result.shape, result.dtype) == (stack.shape, stack.dtype)
    with pytest.raises(ValueError, match="neither"):
        kdenoise.denoise(stack, "nope")


@pytest.mark.parametrize("chunks", [(1, 1, 32, 32), (9, 2, 32, 32)])
def test_neighbours_are_the_same_in_any_chunks(gray, chunks):
    stack = np.random.default_rng(0).poisson(gray[:32, :32] / 9, (18, 3, 32, 32)).astype("u2")
    lazy = kdenoise.denoise(dask.array.from_array(stack, chunks))
    np.testing.assert_array_equal(lazy.compute(), kdenoise.denoise(stack))


def test_a_cluster_gives_the_values_of_the_call_in_memory(color):
    stack = np.random.default_rng(0).poisson(color[:40, :34].T / 9, (19, 3, 34, 40)).astype("u2")
    lazy = kdenoise.denoise(dask.array.from_array(stack, (2, 1, 30, 30)), channel_axis=1)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster):
        np.testing.assert_array_equal(lazy.compute(), kdenoise.denoise(stack, channel_axis=1))
