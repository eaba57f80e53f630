"""The Python side of JAX. Importing the package imports none of its modules."""
