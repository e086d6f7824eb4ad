import keras
import numpy as np
import pytest

from kdenoise.objectives.muon import orthogonalize


@pytest.mark.parametrize("shape", [(72, 16), (16, 40)])
def test_muon_orthogonalizes(shape):
    matrix = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    u, _, vt = np.linalg.svd(matrix, full_matrices=False)
    inner = u.T @ np.array(orthogonalize(keras.ops.array(matrix))) @ vt.T
    np.testing.assert_allclose(inner, np.eye(16), atol=0.35)
    np.testing.assert_allclose(inner, np.diag(np.diag(inner)), atol=1e-3)


def test_muon_is_stable_with_the_precision_of_tf32(monkeypatch):
    def rounded(x):
        return ((np.array(x).view(np.int32) + 0x1000) & ~0x1FFF).view(np.float32)

    monkeypatch.setattr(keras.ops, "matmul", lambda a, b: keras.ops.array(rounded(a) @ rounded(b)))
    rng = np.random.default_rng(0)
    u, _, vt = np.linalg.svd(rng.normal(size=(432, 96)), full_matrices=False)
    for decay in (1, 2, 4):  # real updates have a few large singular values, and many tiny ones
        matrix = np.float32(u * np.arange(1.0, 97) ** -decay @ vt)
        assert np.linalg.norm(orthogonalize(keras.ops.array(matrix)), 2) < 1.3
