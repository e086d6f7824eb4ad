"""Two devices, two worker processes and JAX all train as one TensorFlow device does."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT

import kdenoise


def start(kind, output, **environment):
    command = [sys.executable, ROOT / "tests" / "training" / "replicas.py", kind, output.name]
    # oneDNN would hide the garbage that TensorFlow's own kernels give for an empty batch.
    environment |= {"PYTHONPATH": str(ROOT), "TF_ENABLE_ONEDNN_OPTS": "0"}
    return subprocess.Popen(
        command, cwd=output.parent, env=os.environ | environment, stderr=subprocess.PIPE, text=True
    )


def finish(*processes):
    try:
        for process in processes:
            errors = process.communicate(timeout=400)[1]
            assert process.returncode == 0, errors[-3000:]
    finally:
        for process in processes:
            process.kill()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    finish(*(start(kind, folder / f"{kind}.npz") for kind in ("one", "mirrored", "jax")))
    return folder


def assert_same_training(path, runs, replicas):
    result, reference = np.load(path), np.load(runs / "one.npz")
    assert result["replicas"] == replicas
    assert reference["n2bec logs"][:, -1].tolist() == [0, 0, 1, 1, 2, 2]
    for name in set(reference) - {"replicas"}:
        np.testing.assert_allclose(
            result[name], reference[name], atol=1e-5, rtol=1e-5, err_msg=name
        )


def test_two_devices(runs):
    assert_same_training(runs / "mirrored.npz", runs, 2)


def test_plain_fit_survives_a_replica_without_an_image(runs):
    assert 1e-5 < np.load(runs / "mirrored.npz")["largest change"] < 0.2


def test_n2bec_compiles_with_xla_as_on_one_gpu(runs):
    assert np.load(runs / "mirrored.npz")["steps under XLA"] == 2


def test_jax_without_tensorflow(runs):
    assert abs(np.load(runs / "jax.npz")["val_psnr error"]) < 1e-3
    assert_same_training(runs / "jax.npz", runs, 1)
    images = np.random.default_rng(0).random((5, 16, 16, 1))
    on_tensorflow = kdenoise.load(runs / "jax.npz.keras")(images)
    np.testing.assert_allclose(on_tensorflow, np.load(runs / "jax.npz")["output"], atol=1e-5)


def test_two_workers(runs):
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (one, two)]}
    configs = [
        json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}}) for i in (0, 1)
    ]
    finish(*(start("workers", runs / f"{i}.npz", TF_CONFIG=c) for i, c in enumerate(configs)))
    for index in (0, 1):
        assert_same_training(runs / f"{index}.npz", runs, 2)
    np.testing.assert_equal(*(kdenoise.load(runs / f"{i}.npz.keras").get_weights() for i in (0, 1)))
