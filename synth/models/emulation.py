"""Abstract emulation of one SM: timing alone, with a latency and a gap for each resource.

An instruction starts when its warp, its operands and its resource are all ready. It ends a latency
later, and the resource is free a gap later. Warps are served in the order in which they are ready.
"""

from typing import NamedTuple

import numpy as np

from synth.jit import Array, Record, compiled, inlined
from synth.models.code import COMPUTE, LOAD, ON_CHIP, STORE, SYNC, UPDATE
from synth.models.paths import Paths
from synth.models.resources import ATOMIC, BARRIER, DRAM, ISSUE, L2, MISS_SLOTS, RESOURCES

LATENCY, GAP = range(2)

_SEATS = 64
_KEY_STEPS = 16
_NEVER = 1 << 62
_FILLS = 1 << 14
_DISPATCH_CYCLES = 3
_QUEUED = 3
"""Instructions wait for a unit in its port and two collectors. Beyond that, issue stops."""

_WARP = np.dtype([(name, "i8") for name in ("at", "end", "slot", "core", "barriers")])
_BLOCK = np.dtype(
    [(name, "i8") for name in ("number", "running", "arrived")]
    + [("started", "f8"), ("done", "f8")]
)
_CORE = np.dtype([("free", "f8"), ("starts", "f8", (len(RESOURCES), _QUEUED + 1))])
_SM = np.dtype(
    [(name, "f8") for name in ("load_store", "l2", "atomics", "dram", "for_l2", "for_dram")]
    + [(name, "i8") for name in ("fetches", "started", "warps")]
    + [("keys", "i8", (2 * _SEATS,)), ("fills", "f8", (_FILLS,))]
)
_STREAM = np.dtype([(name, "f8") for name in ("misses", "reads", "filled", "passed", "led")])


class Kit(NamedTuple):
    """What is emulated."""

    instructions: Array
    operands: Array
    registers: int
    sites: Array
    warps: int
    """In one block."""
    resident: int
    sub_cores: int


class Run(NamedTuple):
    started: Array
    """For each block."""
    ended: Array
    l2_backlog: float
    """The cycles of work that loads have waiting for L2, on average over the run."""
    dram_backlog: float


def emulate(kit: Kit, paths: Paths, scales: Array) -> Run:
    """`scales` multiply each resource's LATENCY and GAP."""
    blocks = len(paths.ends) // kit.warps
    resident = min(kit.resident, blocks)
    seats = np.arange(resident * kit.warps)
    sm, warps = np.zeros(1, _SM), np.zeros(len(seats), _WARP)
    sm["warps"], sm["keys"] = kit.warps, _NEVER
    warps["slot"], warps["core"] = seats // kit.warps, seats % kit.sub_cores
    streams = np.zeros((len(seats), len(kit.sites)), _STREAM)
    phases = 0.5 + 0.618 * warps["slot"][:, None] + 0.414 * np.arange(len(kit.sites))
    sides = kit.sites["side"]
    phases = np.where(sides, (seats[:, None] + 0.5) / kit.warps + sides / 4, phases)
    streams["misses"] = streams["reads"] = phases % 1
    spans = np.zeros((blocks, 2))
    _run(
        kit.instructions,
        kit.operands,
        kit.sites,
        paths.pcs,
        paths.ends,
        scales,
        sm,
        np.zeros(kit.sub_cores, _CORE),
        np.zeros(resident, _BLOCK),
        warps,
        np.zeros((len(seats), kit.registers)),
        streams,
        spans,
    )
    return Run(
        spans[:, 0], spans[:, 1], sm["for_l2"][0] / spans.max(), sm["for_dram"][0] / spans.max()
    )


@inlined
def _enter(sm: Record, seat: int, key: int) -> None:
    """The keys are a tournament, whose root is the warp that is ready first."""
    place = _SEATS + seat
    sm.keys[place] = key
    while place > 1:
        key = min(key, sm.keys[place ^ 1])
        place >>= 1
        sm.keys[place] = key


@inlined
def _wake(sm: Record, seat: int, time: float) -> None:
    _enter(sm, seat, int(time * _KEY_STEPS) * _SEATS + seat)


@inlined
def _operands_ready(instruction: Record, operands: Array, board: Array, time: float) -> float:
    for place in range(instruction.operands, instruction.operands + instruction.operand_count):
        time = max(time, board[operands[place]])
    return time


@inlined
def _queue(core: Record, unit: int, start: float) -> None:
    starts = core.starts[unit]
    for place in range(_QUEUED - 1):
        starts[place] = starts[place + 1]
    starts[_QUEUED - 1] = start
    core.free = max(core.free, starts[0])


@inlined
def _access(
    sm: Record,
    instruction: Record,
    site: Record,
    own: Record,
    stream: Record,
    scales: Array,
    start: float,
) -> float:
    """When a request that enters the load/store unit at `start` is answered."""
    resource, kind = instruction.resource, instruction.kind
    hit = start + instruction.latency * scales[LATENCY, resource]
    sm.load_store = start + site.l1_gap * scales[GAP, resource]
    # Of the warps that share some data, it is the first to get there that misses.
    rate = site.misses / site.granule
    own.passed += 1
    is_leader = own.passed > stream.led and not site.is_private
    stream.led = max(stream.led, own.passed)
    stream.misses += rate
    granules = max(int(stream.misses), is_leader and stream.misses + (sm.warps - 1) * rate >= 1)
    stream.misses -= granules
    if not granules:
        # What another warp has just missed is still on its way.
        return float(max(hit + sm.load_store - start - 1, stream.filled))

    sectors, level = granules * site.granule, ATOMIC if kind == UPDATE else L2
    count, sent = int(sectors + 0.5), hit
    if kind == LOAD:
        slots = max(int(site.miss_slots / scales[GAP, MISS_SLOTS]), count)
        sent = max(sent, sm.fills[(sm.fetches + count - 1 - slots) & (_FILLS - 1)] - count + 1)
        sm.load_store = max(sm.load_store, sent - (hit - start))
    served = max(sent, sm.l2)
    sm.l2 = (
        served + sectors * (site.port_gap if kind == UPDATE else site.l2_gap) * scales[GAP, level]
    )
    if kind == UPDATE:
        # Atomics wait for their own few slices, which other requests mostly do not.
        served = max(served, sm.atomics)
        sm.atomics = served + sectors * site.l2_gap * scales[GAP, ATOMIC]
    sm.load_store = max(sm.load_store, sm.l2 - (hit - start) - site.backlog * scales[GAP, level])
    last = served + max(sectors - 1, 0) * site.port_gap * scales[GAP, level]
    done = last + site.l2_latency * scales[LATENCY, level]

    stream.reads += granules * site.dram_share
    reads = min(int(stream.reads), granules)
    stream.reads -= reads
    busy = (reads * site.granule * site.dram_gap + sectors * site.eviction_gap) * scales[GAP, DRAM]
    wait = max(sm.dram - served, 0) if busy else 0.0
    sm.dram = max(sm.dram, served + wait + busy) if busy else sm.dram
    sm.for_dram += busy * (wait + busy / 2)
    # DRAM's latency is that of the whole way there and back, through L2.
    fetched = last + wait + (site.l2_latency + site.dram_latency) * scales[LATENCY, DRAM]
    answered = fetched if reads else done + (wait if kind == STORE else 0.0)
    if kind == LOAD:
        sm.for_l2 += (sm.l2 - served) * ((served + sm.l2) / 2 - sent)
        for _ in range(count):
            released = done + (fetched - done) * reads / granules - count / 2
            sm.fills[sm.fetches & (_FILLS - 1)] = released
            sm.fetches += 1
        stream.filled = answered
    return float(answered)


@compiled
def _run(
    instructions: Array,
    operands: Array,
    sites: Array,
    pcs: Array,
    ends: Array,
    scales: Array,
    sms: Array,
    cores: Array,
    blocks: Array,
    warps: Array,
    boards: Array,
    streams: Array,
    spans: Array,
) -> None:
    sm = sms[0]
    for slot in range(len(blocks)):
        _dispatch(sm, blocks[slot], slot, warps, ends, spans)
    while sm.keys[1] < _NEVER:
        seat, ready = sm.keys[1] & (_SEATS - 1), (sm.keys[1] // _SEATS) / _KEY_STEPS
        warp, board = warps[seat], boards[seat]
        block, core, pc = blocks[warp.slot], cores[warp.core], pcs[warp.at]
        instruction = instructions[pc]
        resource, kind = instruction.resource, instruction.kind
        issued = max(ready, core.free)
        core.free = issued + scales[GAP, ISSUE]
        if kind in (COMPUTE, SYNC):
            unit = core.starts[resource]
            start = max(issued, unit[_QUEUED])
            unit[_QUEUED] = start + instruction.gap * scales[GAP, resource]
            done = start + instruction.latency * scales[LATENCY, resource]
            _queue(core, resource, start)
        else:
            start = max(issued, sm.load_store)
            _queue(core, ISSUE, start)
            if kind == ON_CHIP:
                sm.load_store = start + instruction.gap * scales[GAP, resource]
                done = sm.load_store - 1 + instruction.latency * scales[LATENCY, resource]
            else:
                site = sites[instruction.site]
                stream = streams[
                    seat if site.is_private else warp.slot * sm.warps, instruction.site
                ]
                done = _access(
                    sm, instruction, site, streams[seat, instruction.site], stream, scales, start
                )
        for place in range(instruction.operands, instruction.operands + instruction.results):
            board[operands[place]] = done
        if kind == LOAD and not instruction.results:
            board[-1] = max(board[-1], done)
        block.done = max(block.done, done)

        warp.at += 1
        ready = done if kind == UPDATE else issued + scales[GAP, ISSUE]
        if warp.at == warp.end:
            block.running -= 1
            _enter(sm, seat, _NEVER)
        elif kind == SYNC and _waits(warp, scales):
            block.arrived += 1
            _enter(sm, seat, _NEVER)
        else:
            # A jump costs a cycle.
            ready += (pcs[warp.at] != pc + 1) * scales[GAP, ISSUE]
            _wake(sm, seat, _operands_ready(instructions[pcs[warp.at]], operands, board, ready))
            continue
        if not block.running:
            spans[block.number, 0], spans[block.number, 1] = block.started, block.done
            for other in range(warp.slot * sm.warps, (warp.slot + 1) * sm.warps):
                for index in range(len(sites)):
                    streams[other, index].passed = streams[other, index].led = 0
            _dispatch(sm, block, warp.slot, warps, ends, spans)
        elif block.arrived == block.running:
            block.arrived = 0
            for other in range(warp.slot * sm.warps, (warp.slot + 1) * sm.warps):
                if warps[other].at < warps[other].end:
                    following = instructions[pcs[warps[other].at]]
                    _wake(sm, other, _operands_ready(following, operands, boards[other], ready))


@inlined
def _waits(warp: Record, scales: Array) -> bool:
    """With half the latency, a warp waits at every other barrier."""
    warp.barriers += 1
    share = scales[LATENCY, BARRIER]
    return int(warp.barriers * share) > int((warp.barriers - 1) * share)


@inlined
def _dispatch(
    sm: Record, block: Record, slot: int, warps: Array, ends: Array, spans: Array
) -> None:
    """Starts the next block that has anything to do."""
    while sm.started < len(spans) and not block.running:
        block.number, block.started = sm.started, block.done + (slot if not block.done else 0)
        block.done = block.started + _DISPATCH_CYCLES
        spans[block.number, 0], spans[block.number, 1] = block.started, block.done
        sm.started += 1
        for index in range(sm.warps):
            seat, number = slot * sm.warps + index, block.number * sm.warps + index
            warp = warps[seat]
            warp.at, warp.end, warp.barriers = ends[number - 1] if number else 0, ends[number], 0
            if warp.at < warp.end:
                block.running += 1
                _wake(sm, seat, block.done)
