"""How many L2 slices, DRAM channels and banks a regular stride reaches."""

import functools

import numpy as np

from synth.gpus import Gpu
from synth.gpus.granules import LINE_BYTES
from synth.jit import Array, compiled
from synth.timing.address_map import address_map, bank_and_row, slice_and_set

MOST_ROWS = 2048


@compiled
def _places(maps: Array, lines: Array, slices: Array, banks: Array) -> None:
    for index in range(len(lines)):
        slices[index] = slice_and_set(maps[0], lines[index])[0]
        banks[index] = bank_and_row(maps[0], lines[index])[0]


@functools.lru_cache(maxsize=256)
def reached(gpu: Gpu, stride: int, rows: int) -> tuple[float, float, float]:
    """Of each, how many would be as busy as the busiest if they shared the rows evenly."""
    lines = np.arange(rows) * stride // LINE_BYTES
    slices, banks = np.empty_like(lines), np.empty_like(lines)
    _places(address_map(gpu).reshape(1), lines, slices, banks)
    channels = slices // gpu.l2.slices_per_channel
    banks += channels * gpu.dram.banks
    return _even(slices), _even(channels), _even(banks)


def _even(places: Array) -> float:
    return float(len(places) ** 2 / np.square(np.bincount(places)).sum())
