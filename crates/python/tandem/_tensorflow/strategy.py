"""`tandem.Strategy`: TensorFlow's `TPUStrategy`, with each `run` launched on tandem."""

from __future__ import annotations

import functools
import re
import types
from collections.abc import Callable
from typing import Any, Unpack, cast

import numpy as np
import tensorflow as tf
from tensorflow.python.distribute import distribute_lib, tpu_strategy, values

from tandem._options import FunctionOptions, Options
from tandem._reports import Explanation
from tandem._tensorflow.function import Traced

_HOST = "/job:localhost/replica:0/task:0/device:CPU:0"
_CACHED_FUNCTIONS = 64


class _Extended(tpu_strategy.TPUExtended):  # type: ignore[misc]
    """TensorFlow's own variables, reductions and datasets for a TPU. Between launches they are on the host."""

    def __init__(self, strategy: Strategy, replicas: int) -> None:
        # The constructor of the base class looks for a real TPU.
        distribute_lib.StrategyExtendedV1.__init__(self, strategy)
        self._tpu_cluster_resolver = None
        self._tpu_metadata = types.SimpleNamespace(num_cores=replicas, num_hosts=1, num_of_cores_per_host=replicas)
        self._tpu_devices = np.array([[_HOST]] * replicas, dtype=object)
        self._device_assignment = None
        self._host_device = _HOST
        self._device_input_worker_devices = self._host_input_worker_devices = {_HOST: [_HOST] * replicas}
        self._logical_device_stack = [0]
        self._require_static_shapes = True
        self._use_var_policy = True
        self._use_spmd_for_xla_partitioning = False
        self._using_custom_device = False
        self._enable_data_reorder = False
        self.steps_per_run = 1
        self.experimental_enable_get_next_as_optional = True


class Strategy(tf.distribute.TPUStrategy):  # type: ignore[misc]
    """Stands in for `tf.distribute.TPUStrategy`, with one simulated chip for each replica.

    It takes the options of `tandem.function`, except those of `tf.function`.
    """

    def __init__(self, replicas: int = 8, **options: Unpack[Options]) -> None:
        if not isinstance(replicas, int) or replicas < 1:
            raise ValueError(f"replicas must be a positive number, not {replicas!r}")
        tf.distribute.Strategy.__init__(self, _Extended(self, replicas))
        self._enable_packed_variable_in_eager_mode = False
        # All launches share its runtime, and it refuses a wrong option now.
        self._first = Traced(lambda: None, cast(FunctionOptions, options))
        self._cached_launch = functools.lru_cache(_CACHED_FUNCTIONS)(self._launch)

    def run(self, fn: Callable[..., Any], args: Any = (), kwargs: Any = None, options: Any = None) -> Any:
        """Runs `fn` on every replica, as one launch."""
        # In a graph, `fn` may close over tensors of that one trace.
        launch = self._cached_launch if tf.executing_eagerly() else self._launch
        return launch(fn, options)(args, kwargs)

    def explain(self, fn: Callable[..., Any], args: Any = (), kwargs: Any = None) -> Explanation:
        """The report on `run(fn, args, kwargs)`. It leaves the variables as they are."""
        return self._cached_launch(fn, None).explain(args, kwargs)

    def _launch(self, fn: Callable[..., Any], options: Any) -> Traced:
        # Each launch is compiled for the shapes that it gets, so nothing is padded.
        unpadded = (options or tf.distribute.RunOptions())._replace(experimental_enable_dynamic_batch_size=False)

        def replicated(args: Any, kwargs: Any) -> Any:
            args, kwargs = tf.nest.map_structure(_with_one_shape, (args, kwargs))
            return tf.distribute.TPUStrategy.run(self, fn, args, kwargs, unpadded)

        # TensorFlow names the cluster after it, and allows few characters there.
        replicated.__name__ = re.sub(r"\W", "", getattr(fn, "__name__", ""), flags=re.ASCII) or "run"
        return self._first._like(tf.function(replicated))


@tf.autograph.experimental.do_not_convert
def _with_one_shape(value: Any) -> Any:
    """Leaves open each size in which the replicas differ, as they do in a short last batch."""
    if not isinstance(value, values.PerReplica) or not all(isinstance(each, tf.Tensor) for each in value.values):
        return value
    shape = functools.reduce(tf.TensorShape.most_specific_compatible_shape, [each.shape for each in value.values])
    return values.PerReplica([tf.compat.v1.placeholder_with_default(each, shape) for each in value.values])
