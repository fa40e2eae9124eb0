"""The arrays that hold resident blocks. Launches of one shape take turns with them."""

import weakref
from typing import TYPE_CHECKING

import numpy as np

from synth.emulator.program import ALWAYS, Program
from synth.emulator.state import (
    BLOCK,
    CONTEXT,
    LANES,
    WARP,
    WARP_HEADER_BYTES,
    aligned_rows,
    row_addresses,
)
from synth.jit import Array

if TYPE_CHECKING:
    from synth.emulator.launch import Dim3, Launch

_BLOCK_IDS = ("%ctaid.x", "%ctaid.y", "%ctaid.z", "%smid")
_GRID_SIZES = ("%nctaid.x", "%nctaid.y", "%nctaid.z")
_KEPT_BYTES, _KEPT_WORKSPACES = 64 << 20, 64
_SLACK_BYTES = 1024
"""A poll is summed up from as many registers as its size would fill, even past the last."""


class Workspace:
    def __init__(self, launch: Launch, slots: int, user: object) -> None:
        self.user = weakref.ref(user)
        program, site = launch.program, launch.site
        count = slots * launch.warps
        local_bytes = -(-program.kernel.local_bytes // 16) * 16
        self.warps: Array = np.zeros(count, WARP)
        self.blocks: Array = np.zeros(slots, BLOCK)
        self.registers = aligned_rows(count, program.register_bytes, _SLACK_BYTES)
        self.shared = aligned_rows(slots, launch.shared_bytes)
        self.local = aligned_rows(count, LANES * local_bytes)
        self.size = sum(a.nbytes for a in (self.warps, self.registers, self.shared, self.local))
        self._presets = _presets(launch)
        self.context = _context(launch, self._presets)
        self._extents: Array | None = None
        self._grid: Dim3 | None = None

        warps = self.warps
        warps["context"], warps["memory"] = self.context.ctypes.data, site.memory.host_address
        warps["registers"] = row_addresses(self.registers)
        warps["local"] = row_addresses(self.local)
        warps["shared"] = row_addresses(self.shared).repeat(launch.warps)
        warps["block"] = row_addresses(self.blocks).repeat(launch.warps)
        warps["local_bytes"], warps["stray_fill"] = local_bytes, site.stray_fill
        self._headers = warps.view(np.uint8).reshape(count, -1)[:, :WARP_HEADER_BYTES]
        self._fresh_headers = self._headers.copy()
        self._zeroed = self.blocks.view(np.uint8), self.registers, self.local

    def clear(self) -> None:
        """Leaves nothing of the last launch, for a kernel that reads what it never wrote."""
        self._headers[:] = self._fresh_headers
        for array in self._zeroed:
            array.fill(0)

    def aim(self, launch: Launch) -> None:
        """Sets what can differ between launches of one shape."""
        if (extents := launch.site.memory.extents) is not self._extents:
            self._extents = extents
            self.context["extents"] = extents.ctypes.data
            self.context["extent_count"] = len(extents)
        if launch.grid != self._grid:
            self._grid = self.context["grid"] = launch.grid
            names = launch.program.presets
            for name, size in zip(_GRID_SIZES, launch.grid, strict=True):
                if name in names:
                    self._presets[:, names.index(name)] = size


class Workspaces:
    """Keeps the recent ones, since making one costs far more than a small launch does."""

    def __init__(self) -> None:
        self._recent: dict[tuple[Program, int, Dim3, int], Workspace] = {}
        self._size = 0

    def take(self, launch: Launch, slots: int, user: object) -> Workspace:
        """No one else gets the workspace while `user` lives."""
        key = launch.program, slots, launch.block, launch.dynamic_shared_bytes
        workspace = self._recent.get(key)
        if workspace and workspace.user() is None:
            workspace.user = weakref.ref(user)
            workspace.clear()
        else:
            self._size -= self._recent.pop(key).size if workspace else 0
            workspace = self._recent[key] = Workspace(launch, slots, user)
            self._size += workspace.size
            while self._size > _KEPT_BYTES or len(self._recent) > _KEPT_WORKSPACES:
                self._size -= self._recent.pop(next(iter(self._recent))).size
        workspace.aim(launch)
        return workspace


def _context(launch: Launch, presets: Array) -> Array:
    program, context = launch.program, np.zeros(1, CONTEXT)
    values = {
        "ops": program.ops.ctypes.data,
        "op_count": len(program.kernel.body),
        "has_copies": program.ops["copying"].any(),
        "param_bytes": program.kernel.param_bytes,
        "shared_bytes": launch.shared_bytes,
        "local_bytes": program.kernel.local_bytes,
        "threads": launch.threads,
        "warps": launch.warps,
        "sm_count": launch.site.gpu.sm.count,
        "presets": presets.ctypes.data,
        "preset_count": len(program.presets),
        "block_id_offsets": [program.offsets.get(name, -1) for name in _BLOCK_IDS],
    }
    for name, value in values.items():
        context[name] = value
    return context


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
        **dict.fromkeys((*_BLOCK_IDS, *_GRID_SIZES), 0),
    }
    presets = np.empty((launch.warps, len(launch.program.presets), LANES), np.int64)
    for index, name in enumerate(launch.program.presets):
        presets[:, index] = values[name]
    return presets.astype(np.uint32)
