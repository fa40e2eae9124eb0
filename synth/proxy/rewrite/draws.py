"""Replaces a branch, a trip count or an address with a seeded draw from the profile's statistics.

A draw still waits for the value that it replaces, through a zero that compilers can't see.
"""

import math
import zlib
from dataclasses import replace

from synth.profile.dfsg import extremes, mean
from synth.profile.schema import Access, Call, Guard, Range, Trips
from synth.proxy.rewrite.editor import Code, Editor
from synth.proxy.rewrite.trips import DROP
from synth.ptx.flow import EXIT, Loop
from synth.ptx.meanings.addresses import WINDOW_BYTES, WINDOWS
from synth.ptx.opcodes import Effect, effect
from synth.ptx.syntax import Address, Reg, Special, Sym, instruction

ZERO = "zero"
ADDRESS = "address "
"""A knob named this and an original address is a pointer to that memory."""

_WARP, _BLOCK = 5, 10
"""Threads share a draw in aligned groups of 2^scope."""


def _multiplier(purpose: object) -> int:
    return zlib.crc32(repr(purpose).encode()) * 0x9E3779B1 % 2**32 & ~7 | 5


class Draws:
    def __init__(self, editor: Editor, call: Call) -> None:
        self.editor, self.flow, self.call = editor, editor.flow, call
        self._states: dict[tuple[int, Loop | None], Reg] = {}
        self._indices: dict[str, Reg] = {}

    def _index(self, name: str, shape: tuple[int, int, int]) -> Reg:
        """The thread's place in its block, or the block's in the grid that was launched."""
        if name not in self._indices:
            code, stride = self.editor.prologue, shape[0]
            index = code.compute("mov.u32", Special(f"{name}.x"))
            for axis, size in zip("yz", shape[1:], strict=True):
                if size > 1:
                    part = code.compute("mov.u32", Special(f"{name}.{axis}"))
                    index = code.compute("mad.lo.u32", part, stride, index)
                stride *= size
            self._indices[name] = index
        return self._indices[name]

    def _state(self, scope: int, loop: Loop | None) -> Reg:
        """Random bits that a group of threads shares, new in each trip of the loop."""
        if (scope, loop) in self._states:
            return self._states[scope, loop]
        code = self.editor.prologue
        if loop:
            outer = self._state(scope, loop.parent)
            state = self.editor.on_entry(loop).compute("xor.b32", outer, _multiplier(loop.header))
            step = instruction("mad.lo.u32", state, state, 747796405, 2891336453)
            self.editor.before[loop.header].insert(0, step)
        else:
            group = self._index("%ctaid", self.call.grid)
            if scope < _BLOCK:
                thread = self._index("%tid", self.call.block)
                thread = code.compute("shr.u32", thread, scope) if scope else thread
                group = code.compute("mad.lo.u32", group, 1024, thread)
            bits = code.compute("mad.lo.u32", group, _multiplier(scope), 0x7F4A7C15)
            state = code.compute("xor.b32", bits, code.compute("shr.u32", bits, 15))
        self._states[scope, loop] = state
        return state

    def _bits(self, code: Code, scope: int, loop: Loop | None, key: object, zero: Reg | int) -> Reg:
        return code.compute("mad.lo.u32", self._state(scope, loop), _multiplier(key), zero)

    def _zero_after(self, code: Code, register: Reg) -> Reg:
        bits, zero = self.editor.registers.widths[register.name], self.editor.knob(ZERO)
        if bits == 1:
            return code.compute("selp.u32", zero, 0, Reg(register.name))
        word = register if bits == 32 else code.compute(f"cvt.u32.u{bits}", register)
        return code.compute("and.b32", word, zero)

    def _loop_at(self, pc: int) -> Loop | None:
        return self.flow.innermost.get(self.flow.block_of[pc])

    def _holds_barrier(self, blocks: set[int] | frozenset[int]) -> bool:
        body, pcs = self.flow.kernel.body, self.flow.blocks
        return any(effect(body[pc]) is Effect.BARRIER for each in blocks for pc in pcs[each])

    def _decides_barrier(self, pc: int) -> bool:
        if effect(self.flow.kernel.body[pc]) is not Effect.BRANCH:
            return effect(self.flow.kernel.body[pc]) is Effect.BARRIER
        ends = {self.flow.reconvergence(pc), EXIT}
        region: set[int] = set()
        pending = list(self.flow.graph.successors(self.flow.block_of[pc]))
        while pending:
            if (block := pending.pop()) not in region and block not in ends:
                region.add(block)
                pending += self.flow.graph.successors(block)
        return self._holds_barrier(region)

    def guard(self, seen: Guard) -> None:
        at, code = self.editor.body[seen.pc], self.editor.before[seen.pc]
        assert at.guard
        chance = seen.taken_threads / seen.threads
        lanes = seen.threads / seen.warps

        def misfit(scope: int) -> float:
            groups = max(lanes / 2**scope, 1)
            divergence = 1 - chance**groups - (1 - chance) ** groups
            return abs(divergence - seen.divergent_warps / seen.warps)

        scope = min(range(_WARP, -1, -1), key=misfit)
        if not seen.divergent_warps and (seen.steered != "warp" or self._decides_barrier(seen.pc)):
            scope = _BLOCK
        # Guards on one predicate draw the same bits, and so agree.
        holds = 1 - chance if at.guard.negated else chance
        zero = self._zero_after(code, at.guard)
        bits = self._bits(code, scope, self._loop_at(seen.pc), at.guard.name, zero)
        test = ("setp.lt.u32", int(holds * 2**32)) if holds < 1 else ("setp.le.u32", 2**32 - 1)
        drawn = code.compute(test[0], bits, test[1], bits=1)
        self._set_guard(seen.pc, Reg(drawn.name, at.guard.negated))

    def _set_guard(self, pc: int, guard: Reg) -> None:
        at = self.editor.body[pc]
        modifiers = tuple(each for each in at.modifiers if each != "uni" or at.opcode != "bra")
        self.editor.body[pc] = replace(at, guard=guard, modifiers=modifiers)

    def _count_down(self, loop: Loop, left: Reg, cut: bool) -> Reg:
        entry = self.editor.on_entry(loop)
        if cut:
            dropped = entry.compute("mul.hi.u32", left, self.editor.knob(DROP))
            left = entry.compute("sub.u32", left, dropped)
        self.editor.before[loop.header].append(instruction("sub.s32", left, left, 1))
        return left

    def _every_trip_meets(self, loop: Loop, pc: int) -> bool:
        return all(self.flow.dominates(self.flow.block_of[pc], latch) for latch in loop.latches)

    def _stays_if_taken(self, loop: Loop, pc: int) -> bool:
        return self.flow.outcomes(self.flow.block_of[pc])[0] in loop.blocks

    def cap(self, loop: Loop, seen: Trips | None, exits: list[int], cut: bool) -> None:
        """Lets data end a loop, but no later than it ever did in the original."""
        most = math.ceil(extremes(seen.by_thread)[1]) if seen else 1
        left = self._count_down(loop, self.editor.on_entry(loop).compute("mov.u32", most), cut)
        for pc in [pc for pc in exits if self._every_trip_meets(loop, pc)][-1:] or exits:
            guard, code = self.editor.body[pc].guard, self.editor.before[pc]
            assert guard
            means_leave = self._stays_if_taken(loop, pc) == guard.negated
            test, join = ("setp.le.s32", "or.pred") if means_leave else ("setp.gt.s32", "and.pred")
            both = code.compute(join, Reg(guard.name), code.compute(test, left, 0, bits=1), bits=1)
            self._set_guard(pc, Reg(both.name, guard.negated))

    def trips(self, loop: Loop, seen: Trips | None, exits: list[int], cut: bool) -> None:
        """Makes a loop count down drawn trips. It leaves by the first of the branches `exits`."""
        entry = self.editor.on_entry(loop)
        left = self._trip_count(entry, loop, seen) if seen else entry.compute("mov.u32", 1)
        left = self._count_down(loop, left, cut)
        always_met = self._every_trip_meets(loop, exits[0])
        for pc in exits:
            guard, code = self.editor.body[pc].guard, self.editor.before[pc]
            assert guard
            zero = self._zero_after(code, guard)
            # The other exits stay shut, unless a trip can pass the first one by.
            count = left if pc == exits[0] or not always_met else 1
            done = code.compute("setp.ge.s32", zero, count, bits=1)
            self._set_guard(pc, Reg(done.name, negated=self._stays_if_taken(loop, pc)))

    def _trip_count(self, code: Code, loop: Loop, seen: Trips) -> Reg:
        """`least + span * u^power` for uniform u, with the mean of the threads and of the warps."""
        least, most = extremes(seen.by_thread)
        usual, longest = mean(seen.by_thread), mean(seen.by_warp)
        if longest < 1.01 * usual and most < 1.01 * least:
            return code.compute("mov.u32", round(usual))
        lanes = sum(n for n, _ in seen.by_thread) / sum(n for n, _ in seen.by_warp)
        scopes = [_BLOCK] if self._holds_barrier(loop.blocks) else range(_WARP + 1)
        floors = {int(least), int((least + usual) / 2), int(usual - (longest - usual))}

        def span(floor: int, power: int) -> int:
            return max(round((usual - floor + 0.5) * (power + 1)), 1)

        def misfit(model: tuple[int, int, int]) -> float:
            scope, floor, power = model
            draws = max(lanes / 2**scope, 1)
            top = floor + span(floor, power) * draws / (draws + power) - 0.5
            reach = math.log((floor + span(floor, power)) / most)
            return abs(top - longest) / longest + 0.05 * abs(reach)

        models = [(s, f, p) for s in scopes for f in sorted(floors) if f > 0 for p in (1, 2, 4, 8)]
        scope, floor, power = min(models, key=misfit)
        bits = self._bits(code, scope, loop.parent, ("trips", loop.header), 0)
        for _ in range(power.bit_length() - 1):
            bits = code.compute("mul.hi.u32", bits, bits)
        return code.compute("add.u32", code.compute("mul.hi.u32", bits, span(floor, power)), floor)

    def address(self, pc: int, seen: Access | None, extent: Range, window: float) -> None:
        """Runs of neighbouring lanes go to random places, in this fraction of the extent."""
        at, code, start = self.editor.body[pc], self.editor.before[pc], self.editor.prologue
        assert at.address
        size, span = at.access_bytes, extent.high - extent.low
        scope, stride = _runs(seen, size, span)
        run_bytes = max(stride << scope, size)
        slots = max(span // run_bytes, 1)
        reach = min(max(round(slots * window), 1), 2**32 - 1)
        base, bits = self._base(at.space, extent.low)
        add = "mad.wide.u32" if bits == 64 else "mad.lo.u32"
        if stride:
            lane = start.compute("and.b32", self._index("%tid", self.call.block), 2**scope - 1)
            base = start.compute(add, lane, stride, base, bits=bits)
        if (shift := (slots - reach) // math.prod(self.call.grid)) > 0:
            block = self._index("%ctaid", self.call.grid)
            base = start.compute(add, block, shift * run_bytes, base, bits=bits)
        original = at.address.base
        zero = self._zero_after(code, original) if isinstance(original, Reg) else 0
        drawn = self._bits(code, scope, self._loop_at(pc), ("address", str(original)), zero)
        place = code.compute(
            add, code.compute("mul.hi.u32", drawn, reach), run_bytes, base, bits=bits
        )
        operands = tuple(Address(place) if each is at.address else each for each in at.operands)
        self.editor.body[pc] = replace(at, operands=operands)

    def _base(self, space: str | None, address: int) -> tuple[Reg, int]:
        """A register that points at the original's address, and its width."""
        code = self.editor.prologue
        home = next(
            (name for name, at in WINDOWS.items() if 0 <= address - at < WINDOW_BYTES), None
        )
        if home:
            offset = address - WINDOWS[home]
            named = [each for each in self.flow.kernel.symbols.values() if each.space == home]
            variable = max((e for e in named if e.offset <= offset), key=lambda each: each.offset)
            name, offset = variable.name, offset - variable.offset
        else:
            symbols = self.flow.kernel.symbols
            inside = (e for e in self.call.buffers if 0 <= address - e.address < e.size)
            buffer = next(inside, None)
            variable_ = symbols.get(buffer.symbol or "") if buffer else None
            if not (buffer and variable_ and variable_.space == "const"):
                return self.editor.knob(f"{ADDRESS}{address}", 64), 64
            home, name, offset = "const", variable_.name, address - buffer.address
        bits = 32 if space == "shared" else 64
        base = code.compute(f"mov.u{bits}", Sym(name), bits=bits)
        if space == "generic":
            base = code.compute(f"cvta.{home}.u64", base, bits=64)
        return code.compute(f"add.u{bits}", base, offset, bits=bits) if offset else base, bits


def _runs(seen: Access | None, size: int, span: int) -> tuple[int, int]:
    """The scope and lane stride that give about the sectors or bank passes that were seen."""
    if seen is None or seen.steered not in ("thread", None):
        return _WARP, 0
    lanes = seen.threads / seen.requests
    stride = seen.lane_stride if seen.lane_stride is not None else size
    stride = stride if 0 <= stride <= 32 and not stride % size else size

    def misfit(scope: int) -> float:
        groups = max(lanes / 2**scope, 1)
        if not seen.sectors:
            # The fullest of 32 banks, when groups fall among them at random.
            passes = 1 + 0.5 * math.log2(groups) * min(span / 256, 1)
            return abs(passes - seen.bank_passes / seen.requests)
        sectors = groups * max(stride * min(2**scope, lanes) / 32, 1)
        return abs(math.log(sectors * seen.requests / seen.sectors))

    scope = min(
        (each for each in range(_WARP + 1) if stride << each <= span), key=misfit, default=0
    )
    return scope, stride if scope else 0
