"""How a warp's addresses fall into sectors and banks."""

from synth.emulator.state import LANES
from synth.jit import Array, inlined, internal, trailing_zeros

SECTOR_BYTES = 32
BANKS = 32
_SECTOR_SHIFT = 5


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
    first = addresses[trailing_zeros(mask)] >> 2
    lowest = highest = first
    for lane in range(LANES):
        word = addresses[lane] >> 2 if mask >> lane & 1 else first
        lowest, highest = min(lowest, word), max(highest, word)
    if highest - lowest < BANKS:
        return 1
    # Each pass serves one word of every bank, and every lane that wants that word.
    passes = 0
    while mask:
        passes += 1
        served, banks, pending = 0, 0, mask
        while pending:
            lane = trailing_zeros(pending)
            pending &= pending - 1
            word = addresses[lane] >> 2
            if not banks >> (word & BANKS - 1) & 1:
                banks |= 1 << (word & BANKS - 1)
                served |= 1 << lane
            elif _served(addresses, served, word):
                mask &= ~(1 << lane)
        mask &= ~served
    return passes


@inlined
def _served(addresses: Array, lanes: int, word: int) -> bool:
    same = 0
    for lane in range(LANES):
        same |= (addresses[lane] >> 2 == word) << lane
    return same & lanes != 0
