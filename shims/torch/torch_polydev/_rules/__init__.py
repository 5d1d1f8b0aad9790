"""Rules: the long tail of ops, each made of other ops that run on the device.

Importing this adds them all. `registry` says how one is written.
"""

from . import (
    bessel,
    borrowed,
    complex_numbers,
    distances,
    fourier,
    images,
    layers,
    random,
    ranks,
    selection,
    special,
    sync_batch_norm,
    updates,
)

__all__ = [
    "bessel",
    "borrowed",
    "complex_numbers",
    "distances",
    "fourier",
    "images",
    "layers",
    "random",
    "ranks",
    "selection",
    "special",
    "sync_batch_norm",
    "updates",
]
