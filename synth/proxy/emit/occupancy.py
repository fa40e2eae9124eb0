"""Steers ptxas to a count of registers at which a kernel has the original's occupancy."""

import math
from dataclasses import replace

from synth.gpus import Gpu, blocks_per_sm
from synth.gpus.machine import WARP_SIZE
from synth.proxy.emit.cuda import CudaKernel
from synth.proxy.emit.registers import RegisterCounter
from synth.proxy.emit.symbols import Symbols, round_up
from synth.proxy.script import Run, Script
from synth.rendering import render

_ATTEMPTS = 5
_MOST_REGISTERS = 255
_BALLAST_OVERHEAD = 4

# What ptxas takes an SM to have. It ignores launch bounds beyond the threads of the smallest.
_PTXAS_REGISTERS, _PTXAS_THREADS, _PTXAS_BLOCKS = 65_536, 1024, 16
_PTXAS_GRANULE, _PTXAS_PARTITIONS = 8, 4


def resident_blocks(run: Run, registers: int, gpu: Gpu) -> int:
    shared_bytes = run.kernel.shared_bytes + run.dynamic_shared_bytes
    return blocks_per_sm(gpu, math.prod(run.block), registers, shared_bytes)


def keep_occupancy(
    script: Script, symbols: Symbols, gpu: Gpu, count_registers: RegisterCounter
) -> list[CudaKernel]:
    """Each kernel, in the form that came nearest to its occupancy."""
    runs = [step for step in script.every_step if isinstance(step, Run)]
    goals = {
        kernel.name: _Goal([run for run in runs if run.kernel is kernel], gpu)
        for kernel in script.kernels
    }
    tried: dict[str, dict[CudaKernel, int]] = {name: {} for name in goals}
    pending = [CudaKernel(kernel, symbols) for kernel in script.kernels]
    for _ in range(_ATTEMPTS):
        if not pending:
            break
        source = render("proxy/kernels.cu.j2", cuda_kernels=pending, symbols=symbols)
        counts, changed = count_registers(source), []
        for form in pending:
            name = form.kernel.name
            tried[name][form] = goals[name].miss(counts[name])
            if (better := goals[name].adjusted(form, counts[name])) not in tried[name]:
                changed.append(better)
        pending = changed
    return [min(misses, key=misses.__getitem__) for misses in tried.values()]


class _Goal:
    def __init__(self, runs: list[Run], gpu: Gpu) -> None:
        self.runs, self.gpu = runs, gpu
        self.registers = runs[0].registers

    def miss(self, registers: int) -> int:
        """By how many resident blocks its launches are off."""
        return sum(
            abs(
                resident_blocks(run, registers, self.gpu)
                - resident_blocks(run, run.registers, self.gpu)
            )
            for run in self.runs
        )

    def adjusted(self, form: CudaKernel, registers: int) -> CudaKernel:
        if not self.miss(registers):
            return form
        if registers > self.registers and not form.ballast:
            return replace(form, bounds=self._bounds())
        ballast = form.ballast or registers - _BALLAST_OVERHEAD
        return replace(form, ballast=max(1, ballast + self.registers - registers))

    def _bounds(self) -> tuple[int, int]:
        """The loosest launch bounds that leave few enough registers, or else the tightest."""
        counts = range(self.registers, _MOST_REGISTERS + 1)
        most = max((count for count in counts if not self.miss(count)), default=self.registers)
        least_threads = round_up(max(math.prod(run.block) for run in self.runs), WARP_SIZE)
        limits = {
            (threads, blocks): _register_limit(threads, blocks)
            for threads in range(least_threads, _PTXAS_THREADS + 1, WARP_SIZE)
            for blocks in range(1, min(_PTXAS_THREADS // threads, _PTXAS_BLOCKS) + 1)
        }
        return min(limits, key=lambda each: (limits[each] > most, abs(limits[each] - most)))


def _register_limit(threads: int, blocks: int) -> int:
    warps = round_up(threads // WARP_SIZE * blocks, _PTXAS_PARTITIONS)
    return _PTXAS_REGISTERS // (warps * WARP_SIZE) // _PTXAS_GRANULE * _PTXAS_GRANULE
