"""Builds the SMs' records from a machine's description, and owns the whole machine's memory."""

from typing import Any, NamedTuple

import numpy as np

from synth.emulator.state import row_addresses
from synth.gpus import Gpu, l1_bytes
from synth.gpus.machine import LINE_BYTES, WARP_SIZE
from synth.timing import layout, trace
from synth.timing.arena import Arena, assign
from synth.timing.l1 import WRITE_POLICIES
from synth.timing.memory_hardware import MemoryHardware
from synth.timing.moments import LOW_BITS, NEVER, UNKNOWN
from synth.timing.pointers import NULL
from synth.timing.seats import SEAT_BITS
from synth.timing.tags import Tags
from synth.timing.vectors import GROUP_BYTES, SEATS

_SEAT_NUMBERS = np.arange(layout.MAX_WARPS)
_FIRST_RANKS = (_SEAT_NUMBERS + 1) << SEAT_BITS | _SEAT_NUMBERS


class Berth(NamedTuple):
    """Where some SMs join a memory system that they share with others."""

    memory: MemoryHardware
    first_sm: int
    first_sector: int
    """Programs use the same addresses, so each has a range of its own in L2 and DRAM."""


class Hardware:
    def __init__(self, gpu: Gpu, berth: Berth | None = None) -> None:
        """With a berth, `gpu` has only the SMs of that part of a larger machine."""
        self._gpu = gpu
        self._arena = Arena()
        self._machine = self._arena.zeros(1, layout.MACHINE)
        self.machine: Any = self._machine[0]
        self.address: int = self._machine.ctypes.data
        self.memory, first_sm, first_sector = berth or (MemoryHardware(gpu, self._arena), 0, 0)
        links = self.memory.record["links"] + first_sm * layout.LINK.itemsize
        assign(self.machine, links=links, first_sector=first_sector, neighbour=NULL)
        self._sms = self._arena.zeros(gpu.sm.count, layout.SM)
        self._scoreboards = self._arena.zeros(0, np.int64)
        self._scoreboard_entries = 0
        self._build_sms()
        self._build_warps()
        self._build_l1()
        self._build_pools()

    def configure(self, blocks: int, per_sm: int, warps_per_block: int, shared_bytes: int) -> None:
        """Readies the SMs for a launch. L1 starts empty, and L2 and DRAM stay as they were."""
        gpu, now = self._gpu, self.memory.record["now"]
        ways = l1_bytes(gpu, per_sm * shared_bytes) // (gpu.l1.sets * LINE_BYTES)
        self._l1.empty(blocks, ways)
        self._sms["l1"]["protected_dirty_lines"] = ways * gpu.l1.sets * gpu.l1.dirty_percent // 100
        assign(self._sms, dispatch_due=now, last_tag=-1, released=self._sms["l1"]["fills"])
        seats = -(-per_sm * warps_per_block // gpu.sm.sub_cores)
        sub_cores = self._sub_cores[:blocks]
        assign(sub_cores, seat_bytes=-(-seats // SEATS) * GROUP_BYTES, last_issue=now - 1)
        sub_cores["last_seat"] = seats - 1
        self.machine["greedy"] = gpu.sm.scheduler == "gto"
        if self.machine["greedy"]:
            sub_cores["ranks"] = _FIRST_RANKS
        self.machine["is_stuck"] = False
        self.machine["counters"] = self.memory.record["counters"] = 0

    def end_starvation(self, since: int) -> None:
        """Goes round-robin for the rest of the launch, if a warp could have issued and has not.

        Greedy-then-oldest would let old warps spin for ever on a flag that a young one must set.
        """
        warps = self._warps
        can_issue = (warps["instruction"] != NULL) & (warps["awaits_load"] == 0)
        if (can_issue & (warps["not_before"] >> LOW_BITS < since)).any():
            self.machine["greedy"] = False
            self._sub_cores["ranks"] = _FIRST_RANKS

    def size_scoreboards(self, registers: int) -> None:
        """Old entries are in the past, so none needs clearing."""
        if registers == self._scoreboard_entries:
            return
        self._scoreboard_entries, needed = registers, self._warps.size * registers
        if needed > len(self._scoreboards):
            self._scoreboards = self._arena.zeros(2 * needed, np.int64)
        rows = self._scoreboards[:needed].reshape(-1, registers)
        self._warps["scoreboard"] = row_addresses(rows).reshape(self._warps.shape)

    def _build_sms(self) -> None:
        sm = self._gpu.sm
        blocks = self._arena.zeros((sm.count, sm.max_blocks), layout.BLOCK)
        self._sub_cores = self._arena.zeros((sm.count, -(-sm.sub_cores // 4) * 4), layout.SUB_CORE)
        assign(self._sms, blocks=row_addresses(blocks), sub_cores=row_addresses(self._sub_cores))
        assign(self._sub_cores, key=UNKNOWN, ready=UNKNOWN, ranks=_FIRST_RANKS)
        self._sub_cores["number"] = np.arange(self._sub_cores.shape[1])
        assign(self.machine, memory=self.memory.address, sms=self._sms.ctypes.data)
        assign(self.machine, sm_count=sm.count, threads=sm.count * sm.max_threads)
        assign(self.machine, sub_core_mask=self._sub_cores.shape[1] - 1)
        assign(self.machine, sub_cores_per_sm=sm.sub_cores, shared_latency=sm.shared_latency)

    def _build_warps(self) -> None:
        sm = self._gpu.sm
        numbers = np.arange(sm.max_threads // WARP_SIZE)
        self._warps = self._arena.zeros((sm.count, len(numbers)), layout.WARP)
        offsets = numbers % sm.sub_cores * layout.SUB_CORE.itemsize
        self._warps["sm"] = row_addresses(self._sms)[:, None]
        self._warps["sub_core"] = row_addresses(self._sub_cores)[:, None] + offsets
        self._warps["seat"] = numbers // sm.sub_cores
        self._warps["first_thread"] = np.arange(self._warps.size).reshape(sm.count, -1) * WARP_SIZE
        self._sms["warps"] = row_addresses(self._warps)

    def _build_l1(self) -> None:
        l1, sms = self._gpu.l1, self._sms
        ways = l1_bytes(self._gpu, 0) // (l1.sets * LINE_BYTES)
        self._l1 = Tags(self._arena, sms["l1"], l1.sets, ways, l1)
        history, fills = (1 << (n - 1).bit_length() for n in (l1.latency, l1.outstanding_misses))
        lookups = self._arena.zeros((len(sms) * l1.banks, history), np.int64)
        sms["banks"]["lookups"][:, : l1.banks] = row_addresses(lookups).reshape(-1, l1.banks)
        sms["fills"] = row_addresses(self._arena.zeros((len(sms), fills), layout.FILL))
        port = self._gpu.interconnect.buffer_packets + l1.miss_queue + self.memory.window
        assign(sms, port_room=port, lookup_due=NEVER)
        sms["banks"]["due"] = NEVER
        assign(
            self.machine,
            l1_latency=l1.latency,
            l1_history_mask=history - 1,
            l1_fill_mask=fills - 1,
            l1_miss_queue=l1.miss_queue,
            l1_bank_mask=l1.banks - 1,
            l1_set_mask=l1.sets - 1,
            l1_write_policy=WRITE_POLICIES.index(l1.global_writes),
            l1_caches_global=l1.caches_global,
            port_packets=port,
        )

    def _build_pools(self) -> None:
        """Room for every queue to be full at once. Only the pages that are used cost anything."""
        gpu, l1, l2 = self._gpu, self._gpu.l1, self._gpu.l2
        port = 2 * int(self.machine["port_packets"])
        in_sm = layout.ACCESS_QUEUE * WARP_SIZE + l1.banks * l1.latency + 2 * port + gpu.l2_slices
        in_sm += l1.outstanding_misses * l1.merged_misses
        in_slice = 2 * (port + l2.queue + l2.outstanding_misses * l2.merged_misses) + gpu.sm.count
        packets = Arena().zeros(gpu.sm.count * in_sm + gpu.l2_slices * in_slice, layout.PACKET)
        pages = Arena().zeros((self._warps.size * trace.MAX_PAGES, trace.PAGE_BYTES), np.uint8)
        self._pools = packets, pages
        self.machine["packets"]["fresh"] = packets.ctypes.data
        self.machine["fresh_page"] = pages.ctypes.data
