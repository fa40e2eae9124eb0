"""Each warp's trace: a queue of words that the emulator fills and the SM drains.

Hundreds of warps take turns, so the simulator's speed is set by the host's cache misses. A trace
is therefore terse, and lies in small pages that are prefetched, and reused while they are warm.

It is a series of entries. A RUN of consecutive instructions is followed by the words of its memory
accesses: for each a heading, then its sectors.
"""

from synth.emulator.state import CHUNK_ACCESSES, CHUNK_STEPS, LANES
from synth.jit import Record, inlined, internal
from synth.timing.layout import WORD, word_at
from synth.timing.pointers import NULL, prefetch

RUN, SYNC, ARRIVE, EXIT = range(4)

PAGE_BYTES = 256
PAGES_AHEAD = 32
_HOST_LINE_BYTES = 64
_WORD_BYTES = WORD.itemsize

# A page begins with the address of the next.
_CHUNK_WORDS = CHUNK_STEPS + CHUNK_ACCESSES * (1 + 2 * LANES) + 1
MAX_PAGES = PAGES_AHEAD + _CHUNK_WORDS // (PAGE_BYTES // _WORD_BYTES - 1) + 2


@inlined
def entry(kind: int, subject: int, count: int) -> int:
    """A run's first pc and length, a barrier's number and warps, or an access's parts."""
    return subject << 32 | count << 8 | kind


@inlined
def fields(word: int) -> tuple[int, int, int]:
    return word & 0xFF, word >> 32, word >> 8 & 0xFF_FFFF


@internal
def _add_page(machine: Record, trace: Record) -> None:
    page = machine.free_page
    if page == NULL:
        page = machine.fresh_page
        machine.fresh_page += PAGE_BYTES
    else:
        machine.free_page = word_at(page, 0).value
        prefetch(machine.free_page)
    if trace.pages:
        word_at(trace.end - PAGE_BYTES, 0).value = page
    else:
        trace.start = page + _WORD_BYTES
    trace.end = page + _WORD_BYTES
    trace.pages += 1


@inlined
def append(machine: Record, trace: Record, value: int) -> Record:
    """Returns the word, whose value can still be changed."""
    if trace.end & (PAGE_BYTES - 1) == 0:
        _add_page(machine, trace)
    word = word_at(trace.end, 0)
    word.value = value
    trace.end += _WORD_BYTES
    return word


@internal
def _turn_page(machine: Record, trace: Record) -> None:
    link = word_at(trace.start - PAGE_BYTES, 0)
    page = link.value
    link.value = machine.free_page
    machine.free_page = trace.start - PAGE_BYTES
    trace.start = page + _WORD_BYTES
    trace.next_page = word_at(page, 0).value
    trace.pages -= 1


@inlined
def take(machine: Record, trace: Record) -> int:
    if trace.start & (PAGE_BYTES - 1) == 0:
        _turn_page(machine, trace)
    value: int = word_at(trace.start, 0).value
    ahead = trace.start + _HOST_LINE_BYTES
    prefetch(ahead if ahead ^ trace.start < PAGE_BYTES else trace.next_page)
    trace.start += _WORD_BYTES
    return value


@inlined
def is_empty(trace: Record) -> bool:
    return bool(trace.start == trace.end)
