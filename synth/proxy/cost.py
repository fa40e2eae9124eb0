"""What a run costs on a detailed simulator, which is what the search makes small.

The rates are GPGPU-Sim's microseconds, by least squares over the workloads and microbenchmarks of
`benchmarks/reference/`; most of those are within a factor of 1.5. Only their ratios matter.
"""

import math

from synth.gpus import Gpu
from synth.timing.results import LaunchTiming

_LAUNCH = 56_000
_SM_CYCLE = 1.6  # busy or idle
_THREAD = 2.3
_THREAD_INSTRUCTION = 0.5
_WARP_INSTRUCTION = 18
_L2_ACCESS = 43
_COPIED_BYTE = 0.09


def waiting(cycles: float, gpu: Gpu) -> float:
    return _SM_CYCLE * cycles * gpu.sm.count


def working(thread_instructions: float, warp_instructions: float, l2_accesses: float) -> float:
    instructions = _THREAD_INSTRUCTION * thread_instructions + _WARP_INSTRUCTION * warp_instructions
    return instructions + _L2_ACCESS * l2_accesses


def starting(threads: float) -> float:
    return _LAUNCH + _THREAD * threads


def copying(size: float) -> float:
    return _COPIED_BYTE * size


def of_launch(launch: LaunchTiming, gpu: Gpu) -> float:
    return (
        starting(math.prod(launch.grid) * math.prod(launch.block))
        + waiting(launch.cycles, gpu)
        + working(launch.thread_instructions, launch.warp_instructions, launch.l2_accesses)
    )
