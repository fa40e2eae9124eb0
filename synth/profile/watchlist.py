"""Which instructions the observer must look at, and why. It skips the rest of a trace."""

import numpy as np

from synth.emulator.program import Program
from synth.jit import Array
from synth.ptx.dataflow import Dataflow, address_register
from synth.ptx.opcodes import Effect, effect

WATCH = np.dtype(
    [
        ("watched", "i4"),
        ("skip", "i4"),  # steps to the next instruction that is watched
        ("guarded", "i4"),
        ("site", "i4"),  # its row among the accesses, or -1
        ("size", "i4"),
        ("heads", "i4"),  # the loop whose header begins here, or -1
        ("signature", "i4"),  # its column among the steered instructions, or -1
        ("first_exit", "i4"),
        ("end_exit", "i4"),
    ]
)


def guard_is_steered(flow: Dataflow, pc: int) -> bool:
    guard = flow.kernel.body[pc].guard
    return guard is not None and guard.name in flow.tainted


def address_is_steered(flow: Dataflow, pc: int) -> bool:
    return address_register(flow.kernel.body[pc]) in flow.tainted


class Watchlist:
    def __init__(self, program: Program) -> None:
        flow, body = program.flow, program.kernel.body
        self.sites: Array = np.flatnonzero(program.accesses)
        self.steered: Array = np.flatnonzero(
            [
                guard_is_steered(program.dataflow, pc) or address_is_steered(program.dataflow, pc)
                for pc in range(len(body))
            ]
        )
        # The pc that ends a block, a loop that it leaves, and whether it does so when taken.
        exits = sorted(
            (flow.last(source), number, taken)
            for number, loop in enumerate(flow.loops)
            for source, target in loop.exits
            for taken, outcome in zip((1, 0), flow.outcomes(source), strict=True)
            if outcome == target
        )
        self.exits: Array = np.array(exits, np.int64).reshape(-1, 3)

        pcs = np.arange(len(body))
        self.table: Array = np.zeros(len(body), WATCH)
        table = self.table
        table["guarded"] = [bool(at.guard or at.copied_to) for at in body]
        table["size"] = [at.access_bytes for at in body]
        headers = [loop.header for loop in flow.loops]
        for name, members in (
            ("site", self.sites),
            ("heads", headers),
            ("signature", self.steered),
        ):
            table[name] = -1
            table[name][members] = np.arange(len(members))
        table["first_exit"] = np.searchsorted(self.exits[:, 0], pcs)
        table["end_exit"] = np.searchsorted(self.exits[:, 0], pcs, side="right")

        watched = table["guarded"].astype(bool) | program.accesses
        watched[list(flow.blocks)] = watched[self.exits[:, 0]] = True
        # Lanes that a spin scattered wait for each other here, in the middle of a basic block.
        watched |= np.array([effect(at) is Effect.COLLECTIVE for at in body])
        watched[1:] |= np.array([effect(at) is Effect.BARRIER for at in body[:-1]], bool)
        stops = np.append(np.flatnonzero(watched), len(body))
        table["skip"] = stops[np.searchsorted(stops, pcs, side="right")] - pcs
        table["watched"] = watched
