"""Where a cache line lives: its DRAM channel, bank and row, and its L2 slice and set.

Picking bits and both hashes are all linear over GF(2), so each is four table look-ups.
"""

import functools

import numpy as np
from numba import int64, uint64

from synth.gpus import Gpu
from synth.gpus.machine import LINE_BYTES, Hashing
from synth.jit import Array, Record, inlined
from synth.timing.layout import ADDRESS_MAP

_LINE_BITS = LINE_BYTES.bit_length() - 1
_BITS = list(range(32))
_ROW_SHIFT = 8

# An irreducible polynomial of each degree, for Rau's pseudo-random interleaving.
_POLYNOMIALS = (1, 3, 7, 11, 19, 37, 67, 131, 285, 529, 1033, 2053, 4179, 8219, 17475, 32771)


@functools.lru_cache(maxsize=64)
def address_map(gpu: Gpu) -> Array:
    dram, parts = gpu.dram, gpu.l2.slices_per_channel
    bank_bits = [bit - _LINE_BITS for bit in dram.address_bits("B")]
    row_bits = [bit - _LINE_BITS for bit in dram.address_bits("R")]
    part_bits = bank_bits[: _log2(parts)]
    set_bits = min(_log2(gpu.l2_sets & -gpu.l2_sets), len(_POLYNOMIALS) - 1)
    bank = _pick(bank_bits) ^ _hash(dram.bank_index, row_bits, len(bank_bits))

    result = np.zeros((), ADDRESS_MAP)
    result["channels"] = dram.channels
    result["odd_sets"] = gpu.l2_sets >> set_bits
    result["set_bits"] = set_bits
    result["interleave_bits"] = _log2(dram.interleave_bytes // LINE_BYTES)
    result["slices_per_channel"] = parts
    result["bank_and_row"]["by_byte"] = _tables(bank | _pick(row_bits) << _ROW_SHIFT)
    result["slice_hash"]["by_byte"] = _tables(_pick(part_bits) ^ _slice_hash(gpu))
    result["line_in_slice"]["by_byte"] = _tables(_pick([b for b in _BITS if b not in part_bits]))
    sets = _pick(_BITS[:set_bits]) ^ _hash(gpu.l2.set_index, _BITS[set_bits:], set_bits)
    result["set_hash"]["by_byte"] = _tables(sets)
    return result


def _log2(number: int) -> int:
    return (number - 1).bit_length()


def _slice_hash(gpu: Gpu) -> Array:
    """What a line's place in its channel adds to the number of its slice."""
    channel_bits, part_bits = _log2(gpu.dram.channels), _log2(gpu.l2.slices_per_channel)
    first = _log2(gpu.dram.interleave_bytes // LINE_BYTES)
    higher = _BITS[first + part_bits * (gpu.dram.channels.bit_count() == 1) :]
    if gpu.l2.slice_index == "xor":
        return _hash("xor", higher, channel_bits) << part_bits
    return _hash(gpu.l2.slice_index, higher, channel_bits + part_bits)


def _hash(kind: Hashing, higher: list[int], width: int) -> Array:
    """The image of each input bit, when those in `higher` are folded into an index."""
    images = np.zeros(len(_BITS), np.int64)
    if kind == "xor":
        images = _pick(higher[:width])
    elif kind == "ipoly":
        # Their remainder, above the index's own bits, on division by a polynomial over GF(2).
        power = 1 << width
        for bit in higher:
            images[bit] = power = min(power, power ^ _POLYNOMIALS[width])
            power <<= 1
    return images


def _pick(bits: list[int]) -> Array:
    """The image of each input bit, when `bits` are packed together."""
    return np.array([1 << bits.index(bit) if bit in bits else 0 for bit in _BITS])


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
def _channel_and_place(places: Record, line: int) -> tuple[int, int]:
    stripe, channel = _divide(line >> places.interleave_bits, places.channels)
    return channel, stripe << places.interleave_bits | line & ((1 << places.interleave_bits) - 1)


@inlined
def bank_and_row(places: Record, line: int) -> tuple[int, int]:
    both = _apply(places.bank_and_row, _channel_and_place(places, line)[1])
    return both & ((1 << _ROW_SHIFT) - 1), both >> _ROW_SHIFT


@inlined
def slice_and_set(places: Record, line: int) -> tuple[int, int]:
    channel, place = _channel_and_place(places, line)
    slices = places.channels * places.slices_per_channel
    number = channel * places.slices_per_channel ^ _apply(places.slice_hash, place)
    in_slice, group = _apply(places.line_in_slice, place), 0
    if places.odd_sets > 1:
        in_slice, group = _divide(in_slice, places.odd_sets)
    set_index = group << places.set_bits | _apply(places.set_hash, in_slice)
    return number - slices if number >= slices else number, set_index
