"""A kernel's instructions, with the unit, latency and gap that the simulator gives each."""

import numpy as np

from synth.gpus import Gpu
from synth.jit import Array
from synth.models.remembering import remembered
from synth.models.resources import ATOMIC, BARRIER, L1, SHARED
from synth.profile.schema import KernelProfile
from synth.ptx.flow import Flow
from synth.ptx.kernel import Kernel
from synth.ptx.opcodes import Timing, timing_class
from synth.ptx.syntax import Imm, Instruction
from synth.timing import layout
from synth.timing.decoder import decode
from synth.timing.renaming import scoreboard_entries

PIPELINE_CYCLES = 5
"""Issue, operand collection and write-back, which a dependent instruction waits for as well."""

COMPUTE, SYNC, ON_CHIP, LOAD, STORE, UPDATE = range(6)

INSTRUCTION = np.dtype(
    [
        ("kind", "i4"),
        ("resource", "i4"),
        ("operands", "i4"),  # where its results begin in `Code.operands`, and its sources follow
        ("results", "i4"),
        ("operand_count", "i4"),
        ("site", "i4"),  # its row among the accesses that leave the SM
        ("latency", "f8"),
        ("gap", "f8"),
    ]
)
_COPIES = "copies"
"""The last scoreboard entry, which is ready when a warp's asynchronous copies have all ended."""


class Code:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.flow = kernel, Flow(kernel)
        entries = scoreboard_entries(kernel, 0)
        entries[_COPIES] = max(entries.values(), default=0) + 1
        self.registers = entries[_COPIES] + 1
        names = [(*at.writes, *at.reads, *[_COPIES] * _awaits_copies(at)) for at in kernel.body]
        self.operands = np.array([entries[name] for each in names for name in each], np.int32)
        self._table = table = np.zeros(len(names), INSTRUCTION)
        table["operand_count"] = counts = np.array([len(each) for each in names])
        table["operands"] = counts.cumsum() - counts
        table["results"] = [len(at.writes) for at in kernel.body]
        self.is_barrier = np.array([timing_class(at) == Timing.BARRIER for at in kernel.body])

    def on(self, gpu: Gpu, off_chip: Array) -> Array:
        """`off_chip` lists the pcs that reach global or local memory. Each takes one request."""
        decoded, table = decode(self.kernel, gpu).instructions, self._table.copy()
        kinds, resources, latencies = table["kind"], table["resource"], table["latency"]
        resources[:], table["gap"] = decoded["unit"], decoded["interval"]
        latencies[:] = decoded["latency"] + PIPELINE_CYCLES
        waits = self.is_barrier & (decoded["kind"] != layout.ARRIVAL)
        kinds[waits], resources[waits] = SYNC, BARRIER

        memory = decoded["unit"] == layout.MEMORY_UNIT
        kinds[memory], latencies[memory] = ON_CHIP, PIPELINE_CYCLES - 1
        shared = memory & (decoded["space"] != layout.CONSTANT_SPACE)
        resources[shared], latencies[shared] = SHARED, gpu.sm.shared_latency + PIPELINE_CYCLES
        action = decoded["kind"][off_chip]
        is_atomic = action == layout.ATOMIC
        kinds[off_chip] = np.where(is_atomic, UPDATE, np.where(action == layout.WRITE, STORE, LOAD))
        resources[off_chip] = np.where(is_atomic, ATOMIC, L1)
        latencies[off_chip] = np.where(is_atomic, 0, gpu.l1.latency) + PIPELINE_CYCLES - 1
        table["site"][off_chip] = np.arange(len(off_chip))
        return table


def _awaits_copies(at: Instruction) -> bool:
    if at.opcode == "cp.async.wait_group":
        return at.sources == (Imm(0),)
    return at.opcode in ("cp.async.wait_all", "cp.async.mbarrier.arrive")


@remembered
def code_of(kernel: KernelProfile) -> Code:
    return Code(kernel.code)
