"""Builds a machine's records from its description, wires them together, and owns their memory."""

from typing import Any

import numpy as np

from synth.gpus import Gpu, l1_bytes
from synth.gpus.machine import L1, L2, LINE_BYTES, SECTOR_BYTES, WARP_SIZE
from synth.jit import Array
from synth.timing import layout, trace, wheel
from synth.timing.address_map import address_map
from synth.timing.arena import Arena, addresses
from synth.timing.dram import CLOSED
from synth.timing.moments import NEVER, UNKNOWN

_ALARMS_PER_WORD = 64


class _Tags:
    """The memory of a group of identical caches."""

    def __init__(self, arena: Arena, caches: Array, sets: int, ways: int, limits: L1 | L2) -> None:
        bucket_bits = (4 * sets * ways - 1).bit_length()
        lines = (len(caches), sets * ways + 1)
        self._caches = caches
        self._sets = arena.zeros((len(caches), sets), layout.CACHE_SET)
        self._buckets = arena.zeros((len(caches), 1 << bucket_bits), layout.BUCKET)
        caches["lines"] = addresses(arena.zeros(lines, layout.LINE))
        caches["sectors"] = addresses(arena.zeros((*lines, layout.SECTORS_PER_LINE), layout.SECTOR))
        caches["sets"] = addresses(self._sets)
        caches["buckets"] = addresses(self._buckets)
        caches["bucket_shift"] = 32 - bucket_bits
        caches["ways"] = ways
        caches["max_fetches"] = limits.outstanding_misses
        caches["max_merged"] = limits.merged_misses

    def empty(self) -> None:
        self._sets.view(np.uint8).fill(0)
        self._buckets.view(np.uint8).fill(0)
        self._caches["dirty_lines"] = 0


class Hardware:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._arena = Arena()
        self._machine = self._arena.zeros(1, layout.MACHINE)
        self.machine: Any = self._machine[0]
        self.address: int = self._machine.ctypes.data
        self._sms = self._arena.zeros(gpu.sm.count, layout.SM)
        self._sub_cores = self._arena.zeros(gpu.sm.count * gpu.sm.sub_cores, layout.SUB_CORE)
        self._slices = self._arena.zeros(gpu.l2_slices, layout.SLICE)
        self._channels = self._arena.zeros(gpu.dram.channels, layout.CHANNEL)
        self._scoreboards = self._arena.zeros(0, np.int64)
        self._build_sms()
        self._build_warps()
        self._build_l1()
        self._build_l2()
        self._build_dram()
        self._build_pools()
        self._build_wheel()

    def configure(self, blocks_per_sm: int, warps_per_block: int, shared_bytes: int) -> None:
        """Readies the SMs for a launch. L1 starts empty, and L2 and DRAM stay as they were."""
        gpu, now = self._gpu, self.machine["now"]
        ways = l1_bytes(gpu, blocks_per_sm * shared_bytes) // (gpu.l1.sets * LINE_BYTES)
        self._l1.empty()
        self._sms["l1"]["ways"] = ways
        self._sms["l1"]["protected_dirty_lines"] = ways * gpu.l1.sets * gpu.l1.dirty_percent // 100
        self._sub_cores["seats"] = -(-blocks_per_sm * warps_per_block // gpu.sm.sub_cores)
        self._sub_cores["last_seat"] = self._sub_cores["seats"] - 1
        self._sub_cores["last_issue"] = now - 1
        self.machine["counters"] = 0
        self._wheel[now % wheel.HORIZON] |= self._dispatch_row

    def size_scoreboards(self, registers: int) -> None:
        """Old entries are in the past, so none needs clearing."""
        needed = self._warps.size * registers
        if needed > len(self._scoreboards):
            self._scoreboards = self._arena.zeros(2 * needed, np.int64)
        rows = self._scoreboards[:needed].reshape(-1, registers)
        self._warps["scoreboard"] = addresses(rows).reshape(self._warps.shape)

    def _build_sms(self) -> None:
        sm = self._gpu.sm
        self._blocks = self._arena.zeros((sm.count, sm.max_blocks), layout.BLOCK)
        self._sms["blocks"] = addresses(self._blocks)
        self._sub_cores["sm"] = addresses(self._sms).repeat(sm.sub_cores)
        self._sub_cores["seat"]["ready"] = UNKNOWN
        self._set(sub_cores_per_sm=sm.sub_cores, greedy=sm.scheduler == "gto")
        self._set(threads=sm.count * sm.max_threads, shared_latency=sm.shared_latency)

    def _build_warps(self) -> None:
        sm = self._gpu.sm
        numbers = np.arange(sm.max_threads // WARP_SIZE)
        self._warps = self._arena.zeros((sm.count, len(numbers)), layout.WARP)
        sub_cores = addresses(self._sub_cores).reshape(sm.count, sm.sub_cores)
        self._warps["sm"] = addresses(self._sms)[:, None]
        self._warps["sub_core"] = sub_cores[:, numbers % sm.sub_cores]
        self._warps["seat"] = numbers // sm.sub_cores
        self._warps["first_thread"] = np.arange(self._warps.size).reshape(sm.count, -1) * WARP_SIZE
        self._sms["warps"] = addresses(self._warps)
        offsets = np.arange(sm.sub_cores) * layout.WARP.itemsize
        self._sub_cores["warps"] = (addresses(self._warps)[:, None] + offsets).ravel()

    def _build_l1(self) -> None:
        l1 = self._gpu.l1
        ways = l1_bytes(self._gpu, 0) // (l1.sets * LINE_BYTES)
        self._l1 = _Tags(self._arena, self._sms["l1"], l1.sets, ways, l1)
        self._sms["banks"]["due"] = NEVER
        history = 1 << (l1.latency - 1).bit_length()
        lookups = self._arena.zeros((len(self._sms) * l1.banks, history), np.int64)
        self._sms["banks"]["lookups"][:, : l1.banks] = addresses(lookups).reshape(-1, l1.banks)
        self._set(l1_latency=l1.latency, l1_history_mask=history - 1, l1_miss_queue=l1.miss_queue)
        self._set(l1_bank_mask=l1.banks - 1, l1_set_mask=l1.sets - 1)

    def _build_l2(self) -> None:
        gpu, l2 = self._gpu, self._gpu.l2
        caches = self._slices["cache"]
        self._l2 = _Tags(self._arena, caches, gpu.l2_sets, l2.ways, l2)
        self._slices["index"] = np.arange(gpu.l2_slices)
        self._slices["channel"] = addresses(self._channels).repeat(l2.slices_per_channel)
        credits = (gpu.dram.queue + gpu.dram.return_queue) // l2.slices_per_channel
        self._set(slices=self._slices.ctypes.data, address_map=address_map(gpu))
        self._set(l2_latency=l2.latency, l2_queue=l2.queue, l2_dram_requests=l2.queue + credits)
        self._set(port_packets=gpu.interconnect.buffer_packets)

    def _build_dram(self) -> None:
        dram, timing = self._gpu.dram, self._gpu.dram.timing
        burst = -(-SECTOR_BYTES // (dram.bus_bytes * dram.transfers_per_clock))
        parameters = timing.model_dump(include={"ccdl", "rrd", "rcd", "ras", "rp", "rc", "cl"}) | {
            "cycles_per_sm_cycle": dram.clock_mhz / self._gpu.sm.clock_mhz,
            "sm_cycles_per_cycle": self._gpu.sm.clock_mhz / dram.clock_mhz,
            "latency": dram.latency,
            "queue": dram.queue,
            "bank_mask": dram.banks - 1,
            "group_mask": dram.bank_groups - 1,
            "ccd": max(timing.ccd, burst),
            "rcd_write": max(timing.rcd - timing.wl - 1, 1),
            "read_to_write": max(timing.cl + burst + 2 - timing.wl, burst),
            "write_to_read": timing.wl + burst + timing.cdlr,
            "read_to_precharge": max(timing.rtpl, burst),
            "write_to_precharge": timing.wl + burst + timing.wr,
        }
        for name, value in parameters.items():
            self.machine["dram"][name] = value
        self._channels["banks"]["open_row"] = CLOSED

    def _build_pools(self) -> None:
        """Room for every queue to be full at once. Only the pages that are used cost anything."""
        gpu, l1, l2 = self._gpu, self._gpu.l1, self._gpu.l2
        port = gpu.interconnect.buffer_packets
        in_sm = layout.ACCESS_QUEUE * WARP_SIZE + (l1.banks + 1) * l1.latency + l1.miss_queue + port
        in_sm += l1.outstanding_misses * l1.merged_misses
        in_slice = 2 * (port + l2.queue + l2.latency) + int(self.machine["l2_dram_requests"])
        in_slice += 2 * l2.outstanding_misses * (l2.merged_misses + 1)
        packets = Arena().zeros(gpu.sm.count * in_sm + gpu.l2_slices * in_slice, layout.PACKET)
        pages = Arena().zeros((self._warps.size * trace.MAX_PAGES, trace.PAGE_BYTES), np.uint8)
        self._pools = packets, pages
        self._set(packets=packets.ctypes.data, fresh_packet=packets.ctypes.data)
        self._set(fresh_page=pages.ctypes.data)

    def _build_wheel(self) -> None:
        sms, slices = self._sms, self._slices
        owners = {
            wheel.REQUEST_PORT: (slices, slices["requests"]["alarm"]),
            wheel.DRAM_CHANNEL: (self._channels, self._channels["alarm"]),
            wheel.L2_SLICE: (slices, slices["alarm"]),
            wheel.REPLY_PORT: (sms, sms["replies"]["alarm"]),
            wheel.LOAD_STORE: (sms, sms["load_store_alarm"]),
            wheel.SCHEDULER: (self._sub_cores, self._sub_cores["alarm"]),
            wheel.DISPATCHER: (sms, sms["dispatch_alarm"]),
        }
        self._alarms = self._arena.zeros(_ALARMS_PER_WORD**2, wheel.ALARM)
        end = _ALARMS_PER_WORD
        for role in wheel.ROLES:
            units, alarms = owners[role]
            first, end = end, end + len(units)
            alarms[:] = np.arange(first, end)
            self._alarms["role"][first:end] = role
            self._alarms["unit"][first:end] = addresses(units)
        self._wheel = self._arena.zeros((wheel.HORIZON, -(-end // _ALARMS_PER_WORD)), np.int64)
        self._dispatch_row = np.zeros_like(self._wheel[0])
        words, bits = np.divmod(sms["dispatch_alarm"], _ALARMS_PER_WORD)
        np.bitwise_or.at(self._dispatch_row, words, 1 << bits)
        self._dispatch_row[0] = np.bitwise_or.reduce(1 << words)
        self._set(wheel=self._wheel.ctypes.data, wheel_words=self._wheel.shape[1])
        self._set(alarms=self._alarms.ctypes.data)

    def _set(self, **fields: Any) -> None:
        for name, value in fields.items():
            self.machine[name] = value
