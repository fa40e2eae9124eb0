"""The state of the blocks that are resident at one time."""

from functools import cached_property
from typing import NoReturn

import numpy as np

from synth.emulator.launch import Launch
from synth.emulator.printing import Printer
from synth.emulator.state import FAULTED, LANES, WAITING, Fault
from synth.emulator.watchdog import Watchdog
from synth.errors import AddressError, DeadlockError, KernelFault
from synth.ptx.call_stack import MAX_DEPTH, MAX_STACK_BYTES, STACK
from synth.ptx.meanings.addresses import LOCAL_WINDOW, PARAM_WINDOW, WINDOW_BYTES, WINDOWS


class Resident:
    """Block slot `s` owns `warps[s * launch.warps :][: launch.warps]`.

    Keep this for as long as its arrays are in use: a later launch may take them over.
    """

    def __init__(self, launch: Launch, slots: int) -> None:
        self.launch = launch
        self._workspace = workspace = launch.site.workspaces.take(launch, slots, self)
        self.warps, self.blocks = workspace.warps, workspace.blocks
        self.registers, self.shared = workspace.registers, workspace.shared
        self.local = workspace.local
        self._printer = Printer(launch, workspace) if launch.program.prints else None
        params, memory = launch.params, launch.site.memory
        memory.bytes[PARAM_WINDOW : PARAM_WINDOW + len(params)] = np.frombuffer(params, np.uint8)
        launch.program.limits.set(params, memory)

    @cached_property
    def _watchdog(self) -> Watchdog:
        return Watchdog(self.launch, self.warps, self.registers, self.shared, self.local)

    def check(self, index: int) -> None:
        """Raises the fault of this warp, if it has one."""
        warp, kernel = self.warps[index], self.launch.program.kernel
        if warp["state"] != FAULTED:
            return
        pc, lane = int(warp["pc"]), int(warp["fault_lane"])
        block = _coordinates(self.blocks[index // self.launch.warps]["index"], self.launch.grid)
        if self._printer and self._printer.failure:
            if not isinstance(self._printer.failure, AddressError):
                raise self._printer.failure
            cause = f"in block {block}, {self._printer.failure}"
        elif warp["fault"] == Fault.TRAP:
            cause = f"block {block} trapped or failed an assertion"
        elif warp["fault"] == Fault.BAD_BARRIER:
            cause = f"there is no barrier {warp['barrier_id']}"
        elif warp["fault"] == Fault.BAD_COPY:
            cause = (
                f"block {block} copied to a place that is misaligned, or is outside its "
                f"{self.launch.shared_bytes:,} bytes of shared memory"
            )
        else:
            thread = _coordinates(index % self.launch.warps * LANES + lane, self.launch.block)
            address = int(warp["addresses"][warp["access_count"], lane])
            place = describe_address(self.launch, address, pc)
            wrong = "misaligned" if warp["fault"] == Fault.MISALIGNED else "out of bounds"
            cause = f"thread {thread} of block {block} accessed {place}, which is {wrong}"
            stack = kernel.symbols.get(STACK)
            if stack and stack.size <= address - LOCAL_WINDOW - stack.offset < 2 * stack.size:
                cause = (
                    f"thread {thread} of block {block} overflowed its call stack, which holds "
                    f"{MAX_DEPTH} nested calls if they fit in {MAX_STACK_BYTES // 1024} KiB"
                )
        raise KernelFault(f"{kernel.describe(pc)}: {cause}", pc)

    def watch(self, blocks_finished: int) -> None:
        """Call now and then while the launch runs. Raises if it can never end."""
        if self._watchdog.stuck(blocks_finished):
            self.deadlock()

    def deadlock(self) -> NoReturn:
        live = np.flatnonzero(self.warps["state"])
        running = live[self.warps["state"][live] != WAITING]
        index = int(running[0] if running.size else live[0])
        block = _coordinates(self.blocks[index // self.launch.warps]["index"], self.launch.grid)
        if running.size:
            pc, cause = self.warps[index]["pc"], "loops for ever, and no running block can end that"
        else:
            pc, cause = self.warps[index]["barrier_pc"], "waits at a barrier that cannot fill"
        place = self.launch.program.kernel.describe(int(pc))
        raise DeadlockError(f"{place}: deadlock: block {block} {cause}")


def describe_address(launch: Launch, address: int, pc: int) -> str:
    kernel = launch.program.kernel
    sizes = {
        "shared": launch.shared_bytes,
        "local": kernel.local_bytes,
        "param": kernel.param_bytes,
    }
    for space, window in WINDOWS.items():
        generic = kernel.body[pc].space == "generic" and 0 <= address - window < WINDOW_BYTES
        if generic or kernel.body[pc].space == space:
            return f"offset {address - window:,} in {sizes[space]:,} bytes of {space} memory"
    limit = int(launch.program.ops["limit"][pc])
    return launch.site.memory.locate(address, min(address, limit - 1))


def _coordinates(index: int, shape: tuple[int, int, int]) -> tuple[int, ...]:
    return tuple(int(each) for each in np.unravel_index(index, shape, order="F"))
