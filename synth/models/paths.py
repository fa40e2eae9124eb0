"""Draws warps' paths from an outline, evenly and with no random numbers."""

import math
from dataclasses import dataclass

import numpy as np

from synth.jit import Array, Record, compiled, inlined
from synth.models.outline import Outline

_GOLDEN, _SILVER = (math.sqrt(5) - 1) / 2, math.sqrt(2) - 1

_PASS = np.dtype([("step", "i8"), ("left", "i8"), ("number", "i8")])


@dataclass(frozen=True)
class Paths:
    pcs: Array
    ends: Array
    """Where each warp's path ends in `pcs`, block by block."""
    by_depth: Array
    """Warp instructions at each depth of loops."""


def draw_paths(outline: Outline, trips: Array, blocks: int, warps: int, by_block: bool) -> Paths:
    """`trips` scales each loop's. With `by_block`, rare paths gather in blocks, not in warps."""
    ends, stack = np.zeros(blocks * warps, np.int64), np.zeros(outline.depth + 1, _PASS)
    pcs = np.empty(1 << 16, np.int32)
    draws = (((0.5 + np.arange(blocks) * _GOLDEN) % 1).argsort().argsort() + 0.5) / blocks
    while True:
        by_depth, entries = np.zeros(outline.depth + 1), np.zeros((2, len(outline.steps)), np.int64)
        _walk(outline.steps, trips, warps, by_block, draws, stack, entries, by_depth, ends, pcs)
        if ends[-1] <= len(pcs):
            return Paths(pcs[: ends[-1]].copy(), ends, by_depth)
        pcs = np.empty(ends[-1], np.int32)


@inlined
def _times(step: Record, draw: float) -> int:
    """How many of the draw's whole-number shifts fall in the step's interval."""
    return int(np.ceil(step.start + step.frequency - draw) - np.ceil(step.start - draw))


@inlined
def _trips(step: Record, scale: float, draw: float, entry: int) -> int:
    trips = step.trips[int(draw % 1 * len(step.trips))]
    return max(int(trips * scale + (0.5 + entry * _SILVER) % 1), 1)


@compiled
def _walk(
    steps: Array,
    scales: Array,
    warps: int,
    by_block: bool,
    block_draws: Array,
    stack: Array,
    entries: Array,
    by_depth: Array,
    ends: Array,
    pcs: Array,
) -> None:
    length, blocks = 0, len(ends) // warps
    for number in range(len(ends)):
        block, warp = number // warps, number % warps
        for index in range(len(steps)):
            # The warps of a block draw the same trips for a loop that holds a barrier.
            if not warp:
                entries[1, index] = entries[0, index]
            elif steps[index].is_collective:
                entries[0, index] = entries[1, index]
        block_draw = block_draws[block]
        warp_draw = (warp + block_draw) / warps
        if by_block:
            warp_draw = (block_draw + ((warp + 0.5) / warps - 0.5) / blocks) % 1
        index = depth = stack[0].number = 0
        while index < len(steps) or depth:
            this = stack[depth]
            if depth and index == steps[this.step].after:
                this.left -= 1
                this.number += 1
                index, depth = (this.step + 1, depth) if this.left else (index, depth - 1)
                continue
            step = steps[index]
            draw = block_draw if step.is_collective else warp_draw
            times = _times(step, (draw + this.number * _GOLDEN) % 1)
            if step.after and times:
                inner = stack[depth + 1]
                inner.step, inner.left, inner.number = index, 0, this.number * 7 + block + 1
                for _ in range(times):
                    entry = entries[0, index]
                    place = draw + this.number * _GOLDEN if by_block else 0.5 + entry * _GOLDEN
                    inner.left += _trips(step, scales[index], place, entry)
                    entries[0, index] += 1
                index, depth = index + 1, depth + 1
                continue
            for _ in range(times):
                for pc in range(step.first, step.end):
                    if length < len(pcs):
                        pcs[length] = pc
                    length += 1
                by_depth[depth] += step.end - step.first
            index = step.after if step.after else index + 1
        ends[number] = length
