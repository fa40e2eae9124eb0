"""Where a sector lives: its DRAM channel, bank and row, and its L2 slice and set.

Picking bits and polynomial hashing are both linear over GF(2), so each is four table look-ups.
"""

import functools

import numpy as np
from numba import int64, uint64

from synth.gpus import Gpu
from synth.gpus.machine import LINE_BYTES, SECTOR_BYTES
from synth.jit import Array, Record, inlined
from synth.timing.layout import ADDRESS_MAP

_LINE_BITS = LINE_BYTES.bit_length() - 1
_NUMBER_BITS = 32
_ROW_SHIFT = 8

# An irreducible polynomial of each degree, for Rau's pseudo-random interleaving.
_POLYNOMIALS = (1, 3, 7, 11, 19, 37, 67, 131, 285, 529, 1033, 2053, 4179, 8219, 17475, 32771)


@functools.lru_cache(maxsize=64)
def address_map(gpu: Gpu) -> Array:
    bank_bits = [bit - _LINE_BITS for bit in gpu.dram.address_bits("B")]
    row_bits = [bit - _LINE_BITS for bit in gpu.dram.address_bits("R")]
    slice_bits = bank_bits[: gpu.l2.slices_per_channel.bit_length() - 1]
    other_bits = [bit for bit in range(_NUMBER_BITS) if bit not in slice_bits]
    set_bits = min((gpu.l2_sets & -gpu.l2_sets).bit_length(), len(_POLYNOMIALS)) - 1
    divisor = _POLYNOMIALS[set_bits] if gpu.l2.set_index == "ipoly" else 1 << set_bits

    result = np.zeros((), ADDRESS_MAP)
    result["channels"] = gpu.dram.channels
    result["odd_sets"] = gpu.l2_sets >> set_bits
    result["set_bits"] = set_bits
    result["interleave_bits"] = (gpu.dram.interleave_bytes // SECTOR_BYTES).bit_length() - 1
    result["slices_per_channel"] = gpu.l2.slices_per_channel
    result["bank_and_row"]["by_byte"] = _tables(_pick(bank_bits) | _pick(row_bits) << _ROW_SHIFT)
    result["line_in_slice"]["by_byte"] = _tables(_pick(other_bits))
    result["set_hash"]["by_byte"] = _tables(_remainders(divisor))
    return result


def _pick(bits: list[int]) -> Array:
    """The image of each input bit, when `bits` are packed together."""
    return np.array([1 << bits.index(bit) if bit in bits else 0 for bit in range(_NUMBER_BITS)])


def _remainders(polynomial: int) -> Array:
    """The image of each input bit, when the number is divided by a polynomial over GF(2)."""
    images, power = [], 1
    for _ in range(_NUMBER_BITS):
        power = min(power, power ^ polynomial)
        images.append(power)
        power <<= 1
    return np.array(images)


def _tables(images: Array) -> Array:
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    return np.asarray(np.bitwise_xor.reduce(bits * images.reshape(4, 1, 8), axis=2))


@inlined
def _apply(matrix: Record, number: int) -> int:
    tables = matrix.by_byte
    low: int = tables[0, number & 255] ^ tables[1, number >> 8 & 255]
    high: int = tables[2, number >> 16 & 255] ^ tables[3, number >> 24 & 255]
    return low ^ high


@inlined
def _divide(number: int, divisor: int) -> tuple[int, int]:
    quotient: int = int64(uint64(number) // uint64(divisor))
    return quotient, number - quotient * divisor


@inlined
def bank_and_row(places: Record, local_sector: int) -> tuple[int, int]:
    both = _apply(places.bank_and_row, local_sector >> 2)
    return both & ((1 << _ROW_SHIFT) - 1), both >> _ROW_SHIFT


@inlined
def slice_and_local_sector(places: Record, sector: int) -> tuple[int, int]:
    """The L2 slice, and the sector's number within its channel."""
    stripe, channel = _divide(sector >> places.interleave_bits, places.channels)
    local = stripe << places.interleave_bits | sector & ((1 << places.interleave_bits) - 1)
    bank, _ = bank_and_row(places, local)
    return channel * places.slices_per_channel + (bank & (places.slices_per_channel - 1)), local


@inlined
def l2_set(places: Record, local_sector: int) -> int:
    line = _apply(places.line_in_slice, local_sector >> 2)
    group = 0
    if places.odd_sets > 1:
        line, group = _divide(line, places.odd_sets)
    index: int = group << places.set_bits | _apply(places.set_hash, line)
    return index
