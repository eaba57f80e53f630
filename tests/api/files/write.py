"""Writes one matrix and one scalar in each of the ways that people save them."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

os.chdir(Path(__file__).parent)
w, steps = np.arange(6, dtype=np.float32).reshape(2, 3), np.array(7, np.int32)
np.savez("positional.npz", w, steps)
np.savez("named.npz", **{"steps": steps, "params/w": w})
np.savez_compressed("compressed.npz", arg0=w, arg1=steps)
np.savez("fortran.npz", np.asfortranarray(w), steps)
np.savez("big_endian.npz", w.astype(">f4"), steps.astype(">i4"))
np.savez("wide.npz", w.astype(np.float64), 7)
np.savez("too_wide.npz", w, 2**32)
np.save("matrix.npy", w)
save_file({"params.w": w, "steps": steps}, "named.safetensors")

# Two types that are not saved as one might expect.
np.save("mask.npy", np.array([255, 0, 2], np.uint8).view(bool))
np.savez("e5m2.npz", np.array([1, 2], ml_dtypes.float8_e5m2))
