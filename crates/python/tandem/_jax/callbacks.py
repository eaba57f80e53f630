"""JAX's callbacks as host functions."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from tandem._arrays import dtype_of, numpy_reader, tensor_writer
from tandem._jax import private
from tandem._jax.lowering import Callback
from tandem._native import Tensor
from tandem._staging import HostFunction


def host_function(callback: Callback) -> HostFunction:
    function, readers = callback.function, list[Callable[[Tensor], Any]]()
    writer = functools.cache(lambda dtype: tensor_writer(dtype, jax.dtypes.canonicalize_dtype(dtype)))

    def reader(like: Tensor) -> Callable[[Tensor], Any]:
        read = numpy_reader(like)
        if not callback.takes_jax_arrays:
            return read
        make = private.array_maker(like.shape, dtype_of(like.element), private.cpu())
        return lambda tensor: make(read(tensor))

    # Every microsecond counts here, so all that depends only on types is worked out at the first call.
    def call(operands: list[Tensor]) -> list[Tensor]:
        if not readers:
            readers[:] = [*map(reader, operands)]
        results = []
        for result in function(*map(operator.call, readers, operands)) or ():
            array = np.asarray(result)
            results.append(writer(array.dtype)(array))
        return results

    return call
