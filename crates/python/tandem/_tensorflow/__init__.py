"""`tandem.function`: TensorFlow traces, and tandem runs. Tested with TensorFlow 2.22.

| Module | Job |
|---|---|
| `function` | Lets a `tf.function` trace and bind, and calls its graph: eagerly, under a tape, or from another graph |
| `tracing` | What TensorFlow does differently while it traces for tandem |
| `graphs` | A graph as the ops that run, in order, with the functions that they call |
| `reductions` | All-reduces whose members are all in one graph, as plain sums |
| `delegation` | Which ops are left to TensorFlow's kernels |
| `spelling`, `text` | Types and attributes in MLIR; a whole graph in MLIR |
| `program` | A graph that is ready to run, with the state that it reads and writes |
| `kernels`, `callbacks` | TensorFlow's kernels and the user's Python functions, as host functions |
| `errors` | Errors that are both TensorFlow's and tandem's |
| `saved`, `strategy` | Saved models; `tandem.Strategy` |
"""
