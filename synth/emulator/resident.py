"""The state of the blocks that are resident at one time."""

from typing import NoReturn

import numpy as np

from synth.emulator.launch import Launch
from synth.emulator.program import ALWAYS
from synth.emulator.state import BLOCK, CONTEXT, FAULTED, LANES, WAITING, WARP, Fault
from synth.emulator.watchdog import Watchdog
from synth.errors import DeadlockError, KernelFault
from synth.jit import Array
from synth.ptx.meanings.addresses import PARAM_WINDOW, WINDOW_BYTES, WINDOWS

_BLOCK_IDS = ("%ctaid.x", "%ctaid.y", "%ctaid.z", "%smid")
_NO_LIMIT = np.iinfo(np.int64).max


class Resident:
    """Block slot `s` owns `warps[s * launch.warps :][: launch.warps]`."""

    def __init__(self, launch: Launch, slots: int) -> None:
        self.launch = launch
        program, site = launch.program, launch.site
        count = slots * launch.warps
        local_bytes = -(-program.kernel.local_bytes // 16) * 16
        self.warps: Array = np.zeros(count, WARP)
        self.blocks: Array = np.zeros(slots, BLOCK)
        self.registers = _rows(count, program.register_bytes)
        self.shared = _rows(slots, launch.shared_bytes)
        self.local = _rows(count, LANES * local_bytes)
        self._presets = _presets(launch)
        self._extents = site.memory.extents
        self._context = self._describe_launch()
        self._watchdog = Watchdog(self.launch, self.warps, self.registers, self.shared, self.local)
        self._pass_arguments()

        warps = self.warps
        warps["context"], warps["memory"] = self._context.ctypes.data, site.memory.host_address
        warps["registers"], warps["local"] = _starts(self.registers), _starts(self.local)
        warps["shared"] = _starts(self.shared).repeat(launch.warps)
        warps["block"] = _starts(self.blocks).repeat(launch.warps)
        warps["local_bytes"], warps["stray_fill"] = local_bytes, site.stray_fill

    def _describe_launch(self) -> Array:
        launch, program = self.launch, self.launch.program
        values = {
            "ops": program.ops.ctypes.data,
            "extents": self._extents.ctypes.data,
            "extent_count": len(self._extents),
            "param_bytes": program.kernel.param_bytes,
            "shared_bytes": launch.shared_bytes,
            "local_bytes": program.kernel.local_bytes,
            "grid": launch.grid,
            "threads": launch.threads,
            "warps": launch.warps,
            "sm_count": launch.site.gpu.sm.count,
            "presets": self._presets.ctypes.data,
            "preset_count": len(program.presets),
            "block_id_offsets": [program.offsets.get(name, -1) for name in _BLOCK_IDS],
        }
        return np.array([tuple(values[name] for name in CONTEXT.names or ())], CONTEXT)

    def _pass_arguments(self) -> None:
        params, memory = self.launch.params, self.launch.site.memory
        memory.bytes[PARAM_WINDOW : PARAM_WINDOW + len(params)] = np.frombuffer(params, np.uint8)
        ops = self.launch.program.ops
        ops["span"], ops["stray"], ops["limit"] = 0, 0, _NO_LIMIT
        # Allocations touch, so only the pointer's origin shows an overrun into the next one.
        for offset, pcs in self.launch.program.pointer_parameters.items():
            pointer = int.from_bytes(params[offset : offset + 8], "little")
            if (allocation := memory.find(pointer)) and allocation.address == pointer:
                ops["limit"][pcs] = allocation.end

    def check(self, index: int) -> None:
        """Raises the fault of this warp, if it has one."""
        warp, kernel = self.warps[index], self.launch.program.kernel
        if warp["state"] != FAULTED:
            return
        pc, lane = int(warp["pc"]), int(warp["fault_lane"])
        block = _coordinates(self.blocks[index // self.launch.warps]["index"], self.launch.grid)
        if warp["fault"] == Fault.TRAP:
            cause = f"block {block} trapped or failed an assertion"
        elif warp["fault"] == Fault.BAD_BARRIER:
            cause = f"there is no barrier {warp['barrier_id']}"
        else:
            thread = _coordinates(index % self.launch.warps * LANES + lane, self.launch.block)
            address = int(warp["addresses"][warp["access_count"], lane])
            place = describe_address(self.launch, address, pc)
            wrong = "misaligned" if warp["fault"] == Fault.MISALIGNED else "out of bounds"
            cause = f"thread {thread} of block {block} accessed {place}, which is {wrong}"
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


def _rows(count: int, size: int) -> Array:
    """Zeroed rows that each begin on a cache line."""
    size = -(-size // 64) * 64
    raw = np.zeros(count * size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + count * size].reshape(count, size)


def _starts(rows: Array) -> Array:
    return np.asarray(rows.ctypes.data + rows.strides[0] * np.arange(len(rows)))


def _coordinates(index: int, shape: tuple[int, int, int]) -> tuple[int, ...]:
    return tuple(int(each) for each in np.unravel_index(index, shape, order="F"))


def _presets(launch: Launch) -> Array:
    """The special registers' values, by warp, register and lane."""
    thread = np.arange(launch.warps * LANES).reshape(-1, LANES)
    lane, (x, y, _) = thread[0], launch.block
    below = (1 << lane) - 1
    values = {
        ALWAYS: -1,
        "%tid.x": thread % x,
        "%tid.y": thread // x % y,
        "%tid.z": thread // (x * y),
        "%laneid": lane,
        "%warpid": thread // LANES,
        "%nwarpid": launch.site.gpu.sm.max_threads // LANES,
        "%nsmid": launch.site.gpu.sm.count,
        "%dynamic_smem_size": launch.dynamic_shared_bytes,
        "%lanemask_eq": below + 1,
        "%lanemask_lt": below,
        "%lanemask_le": 2 * below + 1,
        "%lanemask_ge": ~below,
        "%lanemask_gt": ~(2 * below + 1),
        **{f"%ntid.{axis}": size for axis, size in zip("xyz", launch.block, strict=True)},
        **{f"%nctaid.{axis}": size for axis, size in zip("xyz", launch.grid, strict=True)},
        **dict.fromkeys(_BLOCK_IDS, 0),
    }
    presets = np.empty((launch.warps, len(launch.program.presets), LANES), np.int64)
    for index, name in enumerate(launch.program.presets):
        presets[:, index] = values[name]
    return presets.astype(np.uint32)
