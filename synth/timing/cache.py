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

# A sector's word. If the sector is valid, the rest holds the cycle of its fill and how many reads
# wait for that; if it is awaited, the packet that fetches it; else a bit for each byte written.
DIRTY, AWAITED, VALID = 1 << 62, 1 << 61, 1 << 60
REST = VALID - 1
ONE_WAITER = 1 << 48
CYCLE = ONE_WAITER - 1

# A rank holds whether the line is dirty, how many fills it awaits, and when it was last used.
_DIRTY_SHIFT = 31
_DIRTY_LINE, _ONE_FILL = 1 << _DIRTY_SHIFT, 1 << 28
_USED = _ONE_FILL - 1
NEVER_EVICTED = _ALL_BITS = 0xFFFF_FFFF


@inlined
def _place_of(words: int, groups: int, mask: int, value: int) -> int:
    found = first = 0
    for group in range(groups):
        equal = equal_words((words + group * GROUP_BYTES, mask, value))
        found, first = (equal, group * WORDS) if equal else (found, first)
    return first + trailing_zeros(found) | -(found == 0)


@inlined
def find(cache: Record, set_index: int, tag: int) -> int:
    first: int = set_index * cache.stride
    way = _place_of(address_of(half_at(cache.tags, first)), cache.groups, _ALL_BITS, tag)
    return first + way | way >> 63


@inlined
def sector_of(cache: Record, line: int, sector: int) -> Record:
    return word_at(cache.sectors, line * SECTORS_PER_LINE + (sector & 3))


@inlined
def expect(cache: Record, set_index: int, tag: int) -> None:
    """Brings what a look-up will read into the host's cache."""
    prefetch(address_of(half_at(cache.ranks, set_index * cache.stride)))
    prefetch(address_of(sector_of(cache, find(cache, set_index, tag), 0)))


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
def _mark(cache: Record, line: int, is_dirty: bool) -> None:
    rank = half_at(cache.ranks, line)
    cache.dirty_lines += is_dirty - (int64(rank.value) >> _DIRTY_SHIFT)
    rank.value = rank.value & ~_DIRTY_LINE | is_dirty << _DIRTY_SHIFT


@inlined
def set_dirty(cache: Record, line: int, sector: int, word: int) -> None:
    sector_of(cache, line, sector).value = word | DIRTY
    _mark(cache, line, True)


@inlined
def set_clean(cache: Record, line: int, sector: int, word: int) -> None:
    sector_of(cache, line, sector).value = word
    _mark(cache, line, dirty_sectors(cache, line) > 0)


@inlined
def victim(cache: Record, set_index: int) -> int:
    """The line to evict, or NO_LINE if the candidates all await a fill."""
    first: int = set_index * cache.stride
    ranks = address_of(half_at(cache.ranks, first))
    mask = _ALL_BITS if cache.dirty_lines < cache.protected_dirty_lines else _DIRTY_LINE - 1
    least = least_word((ranks, cache.groups, mask))
    if least & ~_DIRTY_LINE > _USED:
        return NO_LINE
    return first + _place_of(ranks, cache.groups, mask, least)


@inlined
def dirty_sectors(cache: Record, line: int) -> int:
    count = 0
    if half_at(cache.ranks, line).value & _DIRTY_LINE:
        for sector in range(SECTORS_PER_LINE):
            count += sector_of(cache, line, sector).value & DIRTY != 0
    return count


@inlined
def replace(cache: Record, line: int, tag: int) -> None:
    used, rank = _next_use(cache), half_at(cache.ranks, line)
    cache.dirty_lines -= int64(rank.value) >> _DIRTY_SHIFT
    rank.value = used
    half_at(cache.tags, line).value = tag
    for sector in range(SECTORS_PER_LINE):
        sector_of(cache, line, sector).value = 0


@inlined
def waiters(word: int) -> int:
    count: int = (word & REST) // ONE_WAITER if word & VALID else as_packet(word & REST).merged
    return count


@inlined
def can_merge(cache: Record, word: int) -> bool:
    return bool(waiters(word) < cache.max_merged)


@inlined
def write(cache: Record, line: int, packet: Record) -> bool:
    """Writes without fetching, so a sector is readable once it is all written. True on a miss."""
    old: int = sector_of(cache, line, packet.sector).value
    word = old if old & (VALID | AWAITED) else old | int64(packet.bytes)
    set_dirty(cache, line, packet.sector, VALID if word & ~DIRTY == WHOLE_SECTOR else word)
    return old == 0


@inlined
def reserve(cache: Record, line: int, fetch: Record) -> None:
    word = sector_of(cache, line, fetch.sector)
    word.value = word.value & DIRTY | AWAITED | address_of(fetch)
    half_at(cache.ranks, line).value += _ONE_FILL
    fetch.line = line
    fetch.merged = 0
    cache.fetches += 1


@inlined
def fill(cache: Record, fetch: Record, cycle: int) -> None:
    """The sector is valid from this cycle. Until `release`, its line cannot be evicted."""
    word = sector_of(cache, int64(fetch.line), fetch.sector)
    word.value = word.value & DIRTY | VALID | int64(fetch.merged) * ONE_WAITER | cycle
    cache.fills += 1


@inlined
def release(cache: Record, line: int) -> None:
    half_at(cache.ranks, line).value -= _ONE_FILL


@inlined
def invalidate(cache: Record, line: int, sector: int, cycle: int) -> None:
    """A fetch that is under way at this cycle goes on."""
    word = sector_of(cache, line, sector).value & ~DIRTY
    is_coming = word & AWAITED or (word & VALID and word & CYCLE > cycle)
    set_clean(cache, line, sector, word if is_coming else 0)
