"""Starts a sample's blocks out of step, as they are in the middle of a long launch.

A first wave starts together, so its blocks all wait for memory at once and all compute at once. It
takes many waves for that to wear off. Here a wave of sleepers comes first: each holds a slot for
its own part of a block's life, and runs none of the kernel.
"""

from synth.proxy.rewrite.blocks import BLOCK_ID, as_block, is_not_first_thread
from synth.proxy.rewrite.editor import ADDED, Code, Editor
from synth.ptx.kernel import Kernel, RegisterPool, assemble
from synth.ptx.syntax import Label, Sym, instruction

SLEEPERS = "sleepers"
NAP = "nap"
"""The knobs that say how many sleep, and for how many trips at most."""

_TRIP_CYCLES = 24
_MOST_TRIPS = 2**18
_SLEEP, _TRIP = "Sleep", "Asleep"


def nap(cycles: int) -> int:
    """About the trips that take so long. Times a block's id, they fit in a word."""
    return min(cycles // _TRIP_CYCLES, _MOST_TRIPS)


class Stagger:
    def __init__(self, editor: Editor) -> None:
        """Make this before the editor finishes, and then `delay` its kernel."""
        self._sleepers, self._nap = (editor.knob_address(each, 32) for each in (SLEEPERS, NAP))

    def delay(self, kernel: Kernel, origins: list[int]) -> tuple[Kernel, list[int]]:
        registers = RegisterPool(kernel.registers)
        opening, sleep = Code(registers), Code(registers)
        own = opening.compute("mov.u32", BLOCK_ID)
        sleepers = opening.compute("ld.param.u32", self._sleepers)
        block = opening.compute("sub.s32", own, sleepers)
        sleeps = opening.compute("setp.lt.s32", block, 0, bits=1)
        opening.append(instruction("bra.uni", Sym(_SLEEP), guard=sleeps))
        body = [as_block(each, block) for each in kernel.statements()]
        sleep.append(instruction("ret", guard=is_not_first_thread(sleep)))
        longest = sleep.compute("mul.lo.u32", own, sleep.compute("ld.param.u32", self._nap))
        left = sleep.compute("div.u32", longest, sleepers)
        more = registers.new(1)
        trip = [
            instruction("sub.s32", left, left, 1),
            instruction("setp.gt.s32", more, left, 0),
            instruction("bra", Sym(_TRIP), guard=more),
        ]
        statements = [*opening, *body, Label(_SLEEP), *sleep, Label(_TRIP), *trip]
        made = assemble(kernel.name, kernel.params, kernel.variables, registers, statements)
        origins = [ADDED] * len(opening) + origins
        return made, origins + [ADDED] * (len(made.body) - len(origins))
