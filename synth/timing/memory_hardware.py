"""Builds the records of the crossbars, L2 and DRAM from a machine's description."""

from typing import Any

import numpy as np

from synth.emulator.state import row_addresses
from synth.gpus import Gpu
from synth.gpus.machine import SECTOR_BYTES
from synth.jit import Array
from synth.timing import layout
from synth.timing.address_map import address_map
from synth.timing.arena import Arena, assign
from synth.timing.dram import CLOSED
from synth.timing.moments import NO_TICK, TICKS_PER_CYCLE
from synth.timing.tags import Tags

_PORTS_PER_WORD = 64


class MemoryHardware:
    def __init__(self, gpu: Gpu, arena: Arena) -> None:
        self._gpu, self._arena = gpu, arena
        records = arena.zeros(1, layout.MEMORY_SYSTEM)
        self.record: Any = records[0]
        self.address: int = records.ctypes.data
        # A port learns of free room only between windows, so its buffer must outlast a few.
        limits = gpu.l2.latency // 2, gpu.dram.latency, gpu.interconnect.buffer_packets // 4
        self.window = max(min(limits), 1)
        self._slices = arena.zeros(gpu.l2_slices, layout.SLICE)
        assign(self.record, now=self.window, window=self.window, address_map=address_map(gpu))
        self._build_crossbars()
        self._build_l2()
        self._build_dram()

    def counts(self) -> dict[str, int]:
        counters = self.record["counters"]
        return dict(zip(counters.dtype.names, counters.tolist(), strict=True))

    def _period(self, clock_mhz: float | None) -> int:
        sm_clock = self._gpu.sm.clock_mhz
        return max(round(TICKS_PER_CYCLE * sm_clock / (clock_mhz or sm_clock)), 1)

    def _build_crossbars(self) -> None:
        gpu, slices = self._gpu, self._slices
        links = self._arena.zeros(gpu.sm.count, layout.LINK)
        self.record["links"] = links.ctypes.data
        requests, replies = self.record["requests"], self.record["replies"]
        self._wire(requests, links["requests"], slices["requests"])
        self._wire(replies, slices["replies"], links["replies"])
        # L2's latency is a delay before the look-up, in SM cycles.
        requests["delay"] = 2 * self._period(gpu.l2.clock_mhz) + gpu.l2.latency * TICKS_PER_CYCLE
        requests["capacity"] = gpu.interconnect.buffer_packets + gpu.l2.queue
        assign(replies, delay=replies["period"] + TICKS_PER_CYCLE, capacity=NO_TICK)
        replies["first_tick"] = 2 * self.window * TICKS_PER_CYCLE

    def _wire(self, crossbar: Any, inputs: Array, outputs: Array) -> None:
        input_words, output_words = (-(-len(each) // _PORTS_PER_WORD) for each in (inputs, outputs))
        period = self._period(self._gpu.interconnect.clock_mhz)
        cycles = self.window * TICKS_PER_CYCLE // period + 1
        calendar = self._arena.zeros((cycles, input_words), np.int64)
        outputs["last_served"] = -1
        assign(crossbar, inputs=inputs.ctypes.data, input_stride=inputs.strides[0])
        assign(crossbar, outputs=outputs.ctypes.data, output_stride=outputs.strides[0])
        assign(crossbar, input_count=len(inputs), calendar=calendar.ctypes.data)
        assign(crossbar, input_words=input_words, output_words=output_words, period=period)

    def _build_l2(self) -> None:
        gpu, l2 = self._gpu, self._gpu.l2
        Tags(self._arena, self._slices["cache"], gpu.l2_sets, l2.ways, l2)
        self._slices["number"] = np.arange(gpu.l2_slices)
        transfers = l2.queue + (gpu.dram.queue + gpu.dram.return_queue) // l2.slices_per_channel
        self._packets = Arena().zeros(gpu.l2_slices * (transfers + 1), layout.PACKET)
        self.record["packets"]["fresh"] = self._packets.ctypes.data
        assign(self.record, slices=self._slices.ctypes.data, l2_dram_requests=transfers)
        assign(self.record, l2_replies=gpu.interconnect.buffer_packets + l2.queue + self.window)
        self.record["l2_period"] = self._period(l2.clock_mhz)

    def _build_dram(self) -> None:
        dram, timing = self._gpu.dram, self._gpu.dram.timing
        channels = self._arena.zeros(dram.channels, layout.CHANNEL)
        channels["slices"] = row_addresses(self._slices)[:: self._gpu.l2.slices_per_channel]
        channels["banks"]["open_row"] = CLOSED
        self.record["channels"] = channels.ctypes.data
        burst = -(-SECTOR_BYTES // (dram.bus_bytes * dram.transfers_per_clock))
        ticks = TICKS_PER_CYCLE * self._gpu.sm.clock_mhz / dram.clock_mhz
        banks_per_group = max(dram.banks // dram.bank_groups, 1)
        assign(
            self.record["dram"],
            **timing.model_dump(include={"ccdl", "rrd", "rcd", "ras", "rp", "rc", "cl"}),
            cycles_per_tick=1 / ticks,
            ticks_per_cycle=ticks,
            delay=(dram.latency + 1) * TICKS_PER_CYCLE,
            in_order=dram.scheduler == "fifo",
            queue=dram.queue,
            bank_mask=dram.banks - 1,
            group_shift=(banks_per_group.bit_length() - 1) * (dram.bank_group_bits == "high"),
            group_mask=dram.bank_groups - 1,
            ccd=max(timing.ccd, burst),
            rcd_write=max(timing.rcd - timing.wl - 1, 1),
            read_to_write=max(timing.cl + burst + 2 - timing.wl, burst),
            write_to_read=timing.wl + burst + timing.cdlr,
            read_to_precharge=max(timing.rtpl, burst),
            write_to_precharge=timing.wl + burst + timing.wr,
        )
