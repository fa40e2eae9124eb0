"""How a warp's addresses fall into sectors and banks."""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from synth.emulator.state import LANES, register_at
from synth.gpus.granules import SECTOR_BYTES
from synth.jit import Array, inlined, internal, popcount, trailing_zeros

WORD_BYTES = 4
BANKS = 32
_SECTOR_SHIFT = SECTOR_BYTES.bit_length() - 1
_WORD_SHIFT = WORD_BYTES.bit_length() - 1


def _zeroed_typer(_context: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        words = cgutils.alloca_once(builder, ir.ArrayType(ir.IntType(32), BANKS), zfill=True)
        return builder.ptrtoint(words, ir.IntType(64))

    return numba.int64(), generate


_zeroed_words = cast(Callable[[], int], intrinsic(_zeroed_typer))
"""The address of a word for each bank, on the calling function's stack."""


@internal
def sectors_of(addresses: Array, mask: int, out: Array) -> int:
    """Writes the distinct sector numbers to `out`, in order of first use, and counts them."""
    count, highest, previous = 0, -1, -1
    seen = 0  # a bit for each hash of a sector, which spares most searches
    while mask:
        sector = addresses[trailing_zeros(mask)] >> _SECTOR_SHIFT
        mask &= mask - 1
        if sector == previous:
            continue
        previous = sector
        bit = 1 << (sector * 0x9E3779B1 >> 26 & 63)
        if sector > highest or not seen & bit or not _holds(out, count, sector):
            out[count] = sector
            count += 1
            seen |= bit
            highest = max(highest, sector)
    return count


@inlined
def _holds(values: Array, count: int, wanted: int) -> bool:
    found = False
    for index in range(count):
        found |= values[index] == wanted
    return found


@internal
def bank_conflicts(addresses: Array, mask: int, access_bytes: int) -> int:
    """The passes that shared memory needs: the most distinct words that lanes start in a bank.

    As in GPGPU-Sim, an access is placed by its first word, so 32 doubles take two passes.
    """
    if not mask:
        return 0
    first = addresses[trailing_zeros(mask)] >> _WORD_SHIFT
    lowest = highest = first
    for lane in range(LANES):
        word = addresses[lane] >> _WORD_SHIFT if mask >> lane & 1 else first
        lowest, highest = min(lowest, word), max(highest, word)
    if highest - lowest < BANKS:
        return 1
    # For each bank, the lanes that were the first to want one of its words.
    askers = register_at(_zeroed_words()).lanes
    passes, highest, previous = 1, lowest - 1, lowest - 1
    while mask:
        lane = trailing_zeros(mask)
        mask &= mask - 1
        word = addresses[lane] >> _WORD_SHIFT
        if word == previous:
            continue
        previous, bank = word, word & BANKS - 1
        others = numba.int64(askers[bank]) if word <= highest else 0
        while others and addresses[trailing_zeros(others)] >> _WORD_SHIFT != word:
            others &= others - 1
        if not others:
            askers[bank] |= 1 << lane
            passes, highest = max(passes, popcount(askers[bank])), max(highest, word)
    return passes
