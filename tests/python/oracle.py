"""`tf.function` as the oracle for `tandem.function`."""

import functools

import numpy as np
import tensorflow as tf

import tandem

ours = functools.partial(tandem.function, backend="cpu")


def assert_same(found, expected, rtol=1e-5, atol=1e-6):
    tf.nest.assert_same_structure(found, expected, expand_composites=True)
    for a, b in zip(*(tf.nest.flatten(each, expand_composites=True) for each in (found, expected)), strict=True):
        a, b = np.asarray(a), np.asarray(b)
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        if b.dtype.kind in "fc":
            np.testing.assert_allclose(a, b, rtol, atol)
        else:
            np.testing.assert_array_equal(a, b)


def like_tensorflow(scenario):
    """Makes a test of a function that takes a decorator, and returns what it has seen with it."""

    def test():
        assert_same(scenario(ours), scenario(tf.function))

    return test
