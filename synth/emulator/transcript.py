"""Runs a launch and writes down each warp's instructions as lines of text.

A line is an instruction's opening, its lanes, its operation and its addresses. The caller words the
opening and the operation. Lanes and addresses are written as Accel-Sim reads them.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numba import int64

from synth.emulator.launch import Launch
from synth.emulator.scheduler import Scheduler, next_chunk
from synth.emulator.state import (
    CHUNK_ACCESSES,
    CHUNK_STEPS,
    EXECUTED,
    LANES,
    PC,
    WAITING,
    block_at,
    context_at,
)
from synth.jit import Array, Record, compiled, inlined, internal, popcount, trailing_zeros
from synth.ptx.kernel import Kernel
from synth.ptx.meanings.addresses import WINDOW_BYTES, WINDOWS
from synth.ptx.opcodes import Effect, effect

SPACES = ("global", *sorted(WINDOWS, key=WINDOWS.__getitem__))
"""In the order of their windows."""

_SPACE_COUNT = len(SPACES)
_PLAIN, _ACCESS, _BARRIER = range(3)
_USUAL, _NOT_YET_ARRIVING = range(2)
_NO_ADDRESSES, _STRIDED, _DELTAS = b"012"
_SPACE, _NEWLINE, _MINUS, _ZERO, _X, _A = b" \n-0xa"
_MASK_DIGITS = 8
_NUMBER_BYTES = 22
_LONGEST_STRIDE = 2**31 - 1
_FIRST_TEXT_BYTES = 1 << 22
_LEAST_CHUNK_BYTES = 256

_PHRASE = np.dtype([(name, "i8") for name in ("kind", "start", "split", "end", "lines")])
_CHUNK = np.dtype([(name, "i8") for name in ("warp", "start", "end", "lines")])
_CURSOR = np.dtype([(name, "i8") for name in ("end", "chunks", "lines", "thread_instructions")])


class Phrase(NamedTuple):
    opening: str
    """It may begin with whole lines."""
    operation: str


class Phrasebook:
    def __init__(self, kernel: Kernel, phrases: Sequence[Sequence[Phrase]]) -> None:
        """An access has a phrase for each of `SPACES`, and a barrier has a second one, for lanes
        that reach it before the rest of their warp. Any other instruction has one."""
        self.table: Array = np.zeros((len(phrases), _SPACE_COUNT), _PHRASE)
        words = bytearray()
        for pc, (at, choices) in enumerate(zip(kernel.body, phrases, strict=True)):
            waits = effect(at) is Effect.BARRIER
            kind = _ACCESS if at.accesses_memory else _BARRIER if waits else _PLAIN
            for choice, (opening, operation) in enumerate(choices):
                start, lines = len(words), opening.count("\n") + 1
                words += (opening + operation).encode("ascii")
                self.table[pc, choice] = kind, start, start + len(opening), len(words), lines
        self.words: Array = np.frombuffer(words, np.uint8)
        line_bytes = int((self.table["end"] - self.table["start"]).max()) + 2 * _NUMBER_BYTES
        most_lines = CHUNK_STEPS + CHUNK_ACCESSES * _SPACE_COUNT
        self.most_chunk_bytes = most_lines * line_bytes + CHUNK_ACCESSES * LANES * _NUMBER_BYTES


class WarpText(NamedTuple):
    block: int
    warp: int
    lines: int
    text: memoryview
    """It lasts only until the call that it was given to returns."""


class Transcript:
    """Holds text only until its block, and every block before that one, has ended."""

    def __init__(self, launch: Launch, book: Phrasebook) -> None:
        self._launch, self._book = launch, book
        self._scheduler = Scheduler(launch)
        self._cursor = np.zeros(1, _CURSOR)[0]
        self._owes_barrier = np.zeros(len(self._scheduler.resident.warps), bool)
        self._text, self._chunks = self._room_for(0, 0)

    def run(self, write: Callable[[WarpText], None], progress: Callable[[int], None]) -> None:
        """Gives every warp to `write`, in the order of the grid."""
        book, cursor = self._book, self._cursor

        def quantum(warps: Array, turn: Record) -> None:
            cursor["thread_instructions"] = 0
            pages = self._text, self._chunks, self._owes_barrier
            _transcribe(warps, turn, book.table, book.words, book.most_chunk_bytes, cursor, *pages)
            blocks = self._scheduler.resident.blocks
            running = blocks["index"][blocks["live_warps"] > 0]
            self._hand_over(int(running.min(initial=turn["started"])), write)
            progress(int(cursor["thread_instructions"]))

        self._scheduler.run(quantum)

    def _hand_over(self, blocks: int, write: Callable[[WarpText], None]) -> None:
        chunks, per_block = self._chunks[: self._cursor["chunks"]], self._launch.warps
        has_ended = chunks["warp"] < blocks * per_block
        ended, kept = chunks[has_ended], chunks[~has_ended]
        if ended.size:
            ended = ended[np.argsort(ended["warp"], kind="stable")]
            text = np.empty(_text_bytes(ended), np.uint8)
            _gather(self._text, ended, text)
            warps, firsts = np.unique(ended["warp"], return_index=True)
            starts = [*ended["start"][firsts].tolist(), text.size]
            lines = np.add.reduceat(ended["lines"], firsts).tolist()
            for n, warp in enumerate(warps.tolist()):
                own = text.data[starts[n] : starts[n + 1]]
                write(WarpText(warp // per_block, warp % per_block, lines[n], own))
        self._keep(kept)

    def _keep(self, chunks: Array) -> None:
        before, size = self._text, _text_bytes(chunks)
        self._text, self._chunks = self._room_for(size, len(chunks))
        _gather(before, chunks, self._text)
        self._chunks[: len(chunks)] = chunks
        self._cursor["end"], self._cursor["chunks"] = size, len(chunks)

    def _room_for(self, size: int, chunks: int) -> tuple[Array, Array]:
        spare = max(size, _FIRST_TEXT_BYTES) + self._book.most_chunk_bytes
        rows = chunks + spare // _LEAST_CHUNK_BYTES
        return np.empty(size + spare, np.uint8), np.empty(rows, _CHUNK)


def _text_bytes(chunks: Array) -> int:
    return int((chunks["end"] - chunks["start"]).sum())


@compiled
def _gather(source: Array, chunks: Array, text: Array) -> None:
    """Copies the chunks' text end to end, and points them at the copy."""
    end = 0
    for chunk in chunks:
        start, end = end, _copy(text, end, source[chunk.start : chunk.end])
        chunk.start, chunk.end = start, end


@compiled
def _transcribe(
    warps: Array,
    turn: Record,
    table: Array,
    words: Array,
    most_chunk_bytes: int,
    cursor: Record,
    text: Array,
    chunks: Array,
    owes_barrier: Array,
) -> None:
    per_block = context_at(warps[0].context).warps
    while cursor.chunks < len(chunks) and cursor.end + most_chunk_bytes <= len(text):
        index = next_chunk(warps, turn)
        if index < 0:
            return
        warp, chunk = warps[index], chunks[cursor.chunks]
        chunk.warp = block_at(warp.block).index * per_block + index % per_block
        chunk.start, cursor.lines = cursor.end, 0
        owes_barrier[index] = _write_chunk(text, cursor, table, words, warp, owes_barrier[index])
        chunk.end, chunk.lines = cursor.end, cursor.lines
        cursor.chunks += 1


@inlined
def _write_chunk(
    text: Array, cursor: Record, table: Array, words: Array, warp: Record, owes_barrier: bool
) -> bool:
    """A warp arrives at a barrier once, however many groups its lanes come in. True if some have
    come, and the arrival is yet to be written."""
    has_arrived = warp.state == WAITING or not warp.barrier_lanes
    accesses = 0
    for step in range(warp.step_count):
        phrases, lanes = table[warp.steps[step, PC]], int64(warp.steps[step, EXECUTED])
        cursor.thread_instructions += popcount(lanes)
        if phrases[_USUAL].kind == _ACCESS:
            _write_access(text, cursor, phrases, words, lanes, warp.addresses[accesses])
            accesses += 1
            continue
        choice = _USUAL
        if phrases[_USUAL].kind == _BARRIER:
            arrives = lanes != 0 and has_arrived and step == warp.step_count - 1
            owes_barrier = not arrives and (owes_barrier or lanes != 0)
            choice = _USUAL if arrives else _NOT_YET_ARRIVING
        _write_line(text, cursor, phrases[choice], words, lanes)
    if owes_barrier and has_arrived:
        _write_line(text, cursor, table[warp.barrier_pc, _USUAL], words, 0)
    return owes_barrier and not has_arrived


@internal
def _write_line(text: Array, cursor: Record, phrase: Record, words: Array, lanes: int) -> None:
    end = _copy(text, cursor.end, words[phrase.start : phrase.split])
    end = _hexadecimal(text, end, lanes, _MASK_DIGITS)
    end = _copy(text, end, words[phrase.split : phrase.end])
    text[end] = _NEWLINE
    cursor.end = end + 1
    cursor.lines += phrase.lines


@internal
def _write_access(
    text: Array, cursor: Record, phrases: Array, words: Array, lanes: int, addresses: Array
) -> None:
    """A generic access takes a line for each space that its lanes are in."""
    while True:
        space = _space_of(addresses[trailing_zeros(lanes)]) if lanes else 0
        own = 0
        for lane in range(LANES):
            own |= int64(_space_of(addresses[lane]) == space) << lane
        _write_line(text, cursor, phrases[space], words, own & lanes)
        # The addresses go before the newline.
        end = _write_addresses(text, cursor.end - 1, own & lanes, addresses)
        text[end] = _NEWLINE
        cursor.end = end + 1
        lanes &= ~own
        if not lanes:
            return


@inlined
def _space_of(address: int) -> int:
    window = address // WINDOW_BYTES
    return window if 0 <= window < _SPACE_COUNT else 0


@inlined
def _write_addresses(text: Array, end: int, lanes: int, addresses: Array) -> int:
    """The first address, then one stride, or else each lane's distance from the one before."""
    text[end] = _SPACE
    if not lanes:
        text[end + 1] = _NO_ADDRESSES
        return end + 2
    first, count = trailing_zeros(lanes), popcount(lanes)
    stride = addresses[first + 1] - addresses[first] if count > 1 else 0
    is_strided = lanes >> first == (1 << count) - 1 and abs(stride) <= _LONGEST_STRIDE
    for lane in range(first + 1, first + count):
        is_strided &= addresses[lane] - addresses[lane - 1] == stride
    text[end + 1] = _STRIDED if is_strided else _DELTAS
    text[end + 2], text[end + 3], text[end + 4] = _SPACE, _ZERO, _X
    end = _hexadecimal(text, end + 5, addresses[first], 1)
    if is_strided:
        return _spaced_decimal(text, end, stride)
    previous = addresses[first]
    for lane in range(first + 1, LANES):
        if lanes >> lane & 1:
            end = _spaced_decimal(text, end, addresses[lane] - previous)
            previous = addresses[lane]
    return end


@inlined
def _copy(text: Array, end: int, source: Array) -> int:
    place = text[end:]
    for index in range(len(source)):
        place[index] = source[index]
    return end + len(source)


@inlined
def _hexadecimal(text: Array, end: int, number: int, digits: int) -> int:
    """With at least this many digits."""
    while number >> 4 * digits > 0 and digits < 15:
        digits += 1
    for place in range(digits):
        digit = number >> 4 * (digits - 1 - place) & 15
        text[end + place] = _ZERO + digit if digit < 10 else _A + digit - 10
    return end + digits


@inlined
def _spaced_decimal(text: Array, end: int, number: int) -> int:
    text[end], text[end + 1] = _SPACE, _MINUS
    end += 2 if number < 0 else 1
    number, digits, bound = abs(number), 1, 10
    while number >= bound:
        digits, bound = digits + 1, bound * 10
    for place in range(digits - 1, -1, -1):
        text[end + place] = _ZERO + number % 10
        number //= 10
    return end + digits
