"""A sectored cache's tags, for both L1 and L2: lookup, replacement and outstanding fetches.

A line has a tag, a rank, and a word for each sector. The line of least rank is the next to go.
"""

from numba import int64

from synth.jit import Record, inlined, internal, trailing_zeros
from synth.timing.layout import SECTORS_PER_LINE, as_packet, half_at, word_at
from synth.timing.pointers import address_of, prefetch
from synth.timing.vectors import GROUP_BYTES, WORDS, equal_words, least_word

NO_LINE = -1
WHOLE_SECTOR = 0xFFFF_FFFF

# A sector's word. The rest of it holds, if the sector is valid, the cycle from which it is; if it
# is awaited, the packet that fetches it; and otherwise a bit for each byte that has been written.
DIRTY, AWAITED, VALID = 1 << 62, 1 << 61, 1 << 60
REST = VALID - 1

# A rank holds those first two bits of any of the line's sectors, and then when it was last used.
_TO_RANK = 31
_DIRTY_RANK, _AWAITED_RANK = DIRTY >> _TO_RANK, AWAITED >> _TO_RANK
_USED = _AWAITED_RANK - 1
NEVER_EVICTED = _ALL_BITS = 0xFFFF_FFFF


@inlined
def _place_of(words: int, groups: int, mask: int, value: int) -> int:
    found = first = 0
    for group in range(groups):
        equal = equal_words((words + group * GROUP_BYTES, mask, value))
        found, first = (equal, group * WORDS) if equal else (found, first)
    return first + trailing_zeros(found) if found else NO_LINE


@inlined
def find(cache: Record, set_index: int, tag: int) -> int:
    first = set_index * cache.stride
    way = _place_of(address_of(half_at(cache.tags, first)), cache.groups, _ALL_BITS, tag)
    return NO_LINE if way == NO_LINE else first + way


@inlined
def expect(cache: Record, set_index: int) -> None:
    """Brings a set into the host's cache."""
    prefetch(address_of(half_at(cache.tags, set_index * cache.stride)))
    prefetch(address_of(half_at(cache.ranks, set_index * cache.stride)))


@inlined
def sector_of(cache: Record, line: int, sector: int) -> Record:
    return word_at(cache.sectors, line * SECTORS_PER_LINE + (sector & 3))


@internal
def _halve_uses(cache: Record) -> None:
    for line in range(cache.lines):
        rank = half_at(cache.ranks, line)
        rank.value = rank.value & ~_USED | (rank.value & _USED) >> 1
    cache.uses >>= 1


@inlined
def _next_use(cache: Record) -> int:
    if cache.uses == _USED:
        _halve_uses(cache)
    cache.uses += 1
    uses: int = cache.uses
    return uses


@inlined
def touch(cache: Record, line: int) -> None:
    if cache.is_lru:
        used, rank = _next_use(cache), half_at(cache.ranks, line)
        rank.value = rank.value & ~_USED | used


@inlined
def _set_flags(cache: Record, line: int, flags: int) -> None:
    rank = half_at(cache.ranks, line)
    old, new = int64(rank.value), flags >> _TO_RANK & (_DIRTY_RANK | _AWAITED_RANK)
    cache.dirty_lines += (new >> _TO_RANK) - (old >> _TO_RANK)
    rank.value = old & _USED | new


@inlined
def set_sector(cache: Record, line: int, sector: int, word: int) -> None:
    sector_of(cache, line, sector).value = flags = word
    for other in range(1, SECTORS_PER_LINE):
        flags |= sector_of(cache, line, sector + other).value
    _set_flags(cache, line, flags)


@inlined
def victim(cache: Record, set_index: int) -> int:
    """The line to evict, or NO_LINE if the candidates all await a fill."""
    first = set_index * cache.stride
    ranks = address_of(half_at(cache.ranks, first))
    mask = _ALL_BITS if cache.dirty_lines < cache.protected_dirty_lines else _DIRTY_RANK - 1
    least = least_word((ranks, cache.groups, mask))
    return NO_LINE if least & _AWAITED_RANK else first + _place_of(ranks, cache.groups, mask, least)


@inlined
def dirty_sectors(cache: Record, line: int) -> int:
    count = 0
    if half_at(cache.ranks, line).value & _DIRTY_RANK:
        for sector in range(SECTORS_PER_LINE):
            count += sector_of(cache, line, sector).value & DIRTY != 0
    return count


@inlined
def replace(cache: Record, line: int, tag: int) -> None:
    used, rank = _next_use(cache), half_at(cache.ranks, line)
    cache.dirty_lines -= int64(rank.value) >> _TO_RANK
    rank.value = used
    half_at(cache.tags, line).value = tag
    for sector in range(SECTORS_PER_LINE):
        sector_of(cache, line, sector).value = 0


@inlined
def can_merge(cache: Record, word: int) -> bool:
    return bool(as_packet(word & REST).merged < cache.max_merged)


@inlined
def write(cache: Record, line: int, packet: Record) -> bool:
    """Writes without fetching, so a sector is readable once it is all written. True on a miss."""
    old: int = sector_of(cache, line, packet.sector).value
    word = old if old & (VALID | AWAITED) else old | int64(packet.bytes)
    set_sector(
        cache, line, packet.sector, DIRTY | (VALID if word & ~DIRTY == WHOLE_SECTOR else word)
    )
    return old == 0


@inlined
def reserve(cache: Record, line: int, fetch: Record) -> None:
    word = sector_of(cache, line, fetch.sector)
    word.value = word.value & DIRTY | AWAITED | address_of(fetch)
    half_at(cache.ranks, line).value |= _AWAITED_RANK
    fetch.line = line
    fetch.merged = 0
    cache.fetches += 1


@inlined
def fill(cache: Record, fetch: Record, cycle: int) -> None:
    line = int64(fetch.line)
    dirty = sector_of(cache, line, fetch.sector).value & DIRTY
    set_sector(cache, line, fetch.sector, dirty | VALID | cycle)
    cache.fills += 1


@inlined
def invalidate(cache: Record, line: int, sector: int) -> None:
    """A fetch that is under way goes on."""
    word = sector_of(cache, line, sector).value
    set_sector(cache, line, sector, word & ~DIRTY if word & AWAITED else 0)
