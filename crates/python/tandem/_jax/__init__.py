"""The Python side of JAX. Importing the package imports none of its modules.

| Module | Job |
|---|---|
| `jit` | The function that `tandem.jit` gives, and its cache |
| `stages` | What its `trace`, `lower` and `compile` give |
| `call` | One program, and how a call reaches it |
| `arrays`, `callbacks` | JAX's values as tensors and back; its callbacks as host functions |
| `private`, `lowering`, `tpu_rules` | What needs JAX's private parts: at each call, to lower, and to lower for a TPU |
"""
