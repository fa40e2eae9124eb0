"""A sectored cache's tags, for both L1 and L2: lookup, LRU replacement and outstanding fetches.

L1 has up to hundreds of ways, so lookup is by hash and recency by linked list. Line 0 means none.
"""

from numba import int64

from synth.jit import Record, inlined
from synth.timing.layout import SECTORS_PER_LINE, bucket_at, line_at, packet_at, sector_at, set_at
from synth.timing.packets import merge, packet_number
from synth.timing.pointers import address_of, prefetch

NO_LINE = 0
WHOLE_SECTOR = 0xFFFF_FFFF
_GOLDEN_RATIO = 0x9E37_79B1


@inlined
def _bucket(cache: Record, tag: int) -> Record:
    return bucket_at(cache.buckets, (tag * _GOLDEN_RATIO & 0xFFFF_FFFF) >> cache.bucket_shift)


@inlined
def find(cache: Record, tag: int) -> int:
    index: int = int64(_bucket(cache, tag).first)
    while index != NO_LINE and line_at(cache.lines, index).tag != tag:
        index = int64(line_at(cache.lines, index).next_in_bucket)
    return index


@inlined
def expect_later(cache: Record, tag: int) -> None:
    prefetch(address_of(_bucket(cache, tag)))


@inlined
def expect(cache: Record, tag: int) -> None:
    """With `expect_later`, brings what `find` will read into the host's cache."""
    prefetch(address_of(line_at(cache.lines, _bucket(cache, tag).first)))


@inlined
def _recency(cache_set: Record, line: Record) -> Record:
    return cache_set.dirty if line.dirty else cache_set.clean


@inlined
def unlist(cache: Record, cache_set: Record, index: int) -> Record:
    """Takes a line out of the recency order. Change its state, then `enlist` it."""
    line = line_at(cache.lines, index)
    recency = _recency(cache_set, line)
    line_at(cache.lines, line.older).newer = line.newer
    line_at(cache.lines, line.newer).older = line.older
    recency.oldest = line.newer if recency.oldest == index else recency.oldest
    recency.newest = line.older if recency.newest == index else recency.newest
    recency.evictable -= line.reserved == 0
    cache.dirty_lines -= line.dirty != 0
    return line


@inlined
def enlist(cache: Record, cache_set: Record, index: int) -> None:
    """Makes a line the most recently used."""
    line = line_at(cache.lines, index)
    recency = _recency(cache_set, line)
    line.older = recency.newest
    line.newer = NO_LINE
    line_at(cache.lines, recency.newest).newer = index
    recency.oldest = index if recency.oldest == NO_LINE else recency.oldest
    recency.newest = index
    recency.evictable += line.reserved == 0
    cache.dirty_lines += line.dirty != 0
    cache_set.uses += 1
    line.used = cache_set.uses


@inlined
def touch(cache: Record, cache_set: Record, index: int) -> None:
    line = line_at(cache.lines, index)
    if line.used != cache_set.uses or line.newer != NO_LINE:
        unlist(cache, cache_set, index)
        enlist(cache, cache_set, index)


@inlined
def _oldest_evictable(cache: Record, recency: Record) -> int:
    if recency.evictable == 0:
        return NO_LINE
    index: int = int64(recency.oldest)
    while line_at(cache.lines, index).reserved:
        index = int64(line_at(cache.lines, index).newer)
    return index


@inlined
def _age(cache: Record, cache_set: Record, index: int) -> int:
    return int(cache_set.uses - line_at(cache.lines, index).used) & 0xFFFF


@inlined
def _victim(cache: Record, cache_set: Record) -> int:
    clean = _oldest_evictable(cache, cache_set.clean)
    if cache.dirty_lines < cache.protected_dirty_lines and cache_set.clean.oldest != NO_LINE:
        return clean
    dirty = _oldest_evictable(cache, cache_set.dirty)
    if clean == NO_LINE or dirty == NO_LINE:
        return clean | dirty
    return dirty if _age(cache, cache_set, dirty) > _age(cache, cache_set, clean) else clean


@inlined
def _forget(cache: Record, index: int) -> None:
    line = line_at(cache.lines, index)
    bucket = _bucket(cache, int64(line.tag))
    if bucket.first == index:
        bucket.first = line.next_in_bucket
        return
    before = line_at(cache.lines, bucket.first)
    while before.next_in_bucket != index:
        before = line_at(cache.lines, before.next_in_bucket)
    before.next_in_bucket = line.next_in_bucket


@inlined
def allocate(cache: Record, set_index: int, tag: int) -> tuple[int, int, int]:
    """Gives an empty, unlisted line for `tag`, with the tag and the dirty sectors that it evicts.

    Gives NO_LINE when every candidate awaits a fill.
    """
    cache_set = set_at(cache.sets, set_index)
    old_tag = old_dirty = 0
    if cache_set.occupied < cache.ways:
        cache_set.occupied += 1
        index = set_index * cache.ways + int64(cache_set.occupied)
        line = line_at(cache.lines, index)
    else:
        index = _victim(cache, cache_set)
        if index == NO_LINE:
            return NO_LINE, 0, 0
        line = unlist(cache, cache_set, index)
        _forget(cache, index)
        old_tag, old_dirty = int64(line.tag), int64(line.dirty)
    bucket = _bucket(cache, tag)
    line.tag = tag
    line.next_in_bucket = bucket.first
    bucket.first = index
    line.valid = line.reserved = line.dirty = 0
    return index, old_tag, old_dirty


@inlined
def sector_bit(packet: Record) -> int:
    bit: int = 1 << (packet.sector & 3)
    return bit


@inlined
def _sector(cache: Record, index: int, packet: Record) -> Record:
    return sector_at(cache.sectors, index * SECTORS_PER_LINE + (packet.sector & 3))


@inlined
def can_read(machine: Record, cache: Record, index: int, packet: Record) -> bool:
    """Whether the read hits, or there is room to track its miss."""
    if index != NO_LINE:
        line = line_at(cache.lines, index)
        if line.valid & sector_bit(packet):
            return True
        if line.reserved & sector_bit(packet):
            fetch = packet_at(machine.packets, _sector(cache, index, packet).fetch)
            return bool(fetch.merged < cache.max_merged)
    return bool(cache.fetches < cache.max_fetches)


@inlined
def write(cache: Record, index: int, packet: Record) -> bool:
    """Writes without fetching, so a sector is readable once it is all written. True on a miss."""
    line, bit = line_at(cache.lines, index), sector_bit(packet)
    missed = (line.valid | line.reserved | line.dirty) & bit == 0
    if not (line.valid | line.reserved) & bit:
        written = int64(packet.bytes)
        if written != WHOLE_SECTOR:
            sector = _sector(cache, index, packet)
            written = sector.written = written | (int64(sector.written) if line.dirty & bit else 0)
        line.valid |= bit if written == WHOLE_SECTOR else 0
    line.dirty |= bit
    return bool(missed)


@inlined
def reserve(machine: Record, cache: Record, index: int, fetch: Record) -> None:
    line = line_at(cache.lines, index)
    line.reserved |= sector_bit(fetch)
    _sector(cache, index, fetch).fetch = packet_number(machine, fetch)
    fetch.line = index
    fetch.merged = 0
    cache.fetches += 1


@inlined
def await_fill(machine: Record, cache: Record, index: int, packet: Record) -> None:
    merge(packet_at(machine.packets, _sector(cache, index, packet).fetch), packet)


@inlined
def fill(cache: Record, set_index: int, fetch: Record) -> None:
    line = line_at(cache.lines, fetch.line)
    line.valid |= sector_bit(fetch)
    line.reserved &= ~sector_bit(fetch)
    _recency(set_at(cache.sets, set_index), line).evictable += line.reserved == 0
    cache.fetches -= 1
