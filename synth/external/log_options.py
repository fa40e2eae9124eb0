"""Tells whether two option dumps are of one machine."""

import re
from collections.abc import Mapping

# Launch latency is taken out of the cycles. The rest limit, print or profile a run.
_NO_EFFECT_ON_CYCLES = re.compile(
    r"-(gpgpu_(kernel|TB)_launch_latency|gpgpu_max_(cycle|insn|cta|completed_cta)|keep|trace"
    r"|save_embedded_ptx|visualizer_\w+|trace_(enabled|components|sampling_\w+)"
    r"|liveness_message_freq|gpgpu_(runtime|memlatency)_stat|gpgpu_deadlock_detect"
    r"|enable_ptx_file_line_stats|ptx_line_stats_filename|power_\w+|steady_\w+"
    r"|accelwattch_\w+|hw_perf_\w+|aggregate_power_stats)"
)


def machine_options(options: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value for name, value in options.items() if not _NO_EFFECT_ON_CYCLES.fullmatch(name)
    }


def differences(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    """Each as `-option first, not second`."""
    first, second = machine_options(one), machine_options(other)
    return [
        f"{name} {first.get(name, 'absent')}, not {second.get(name, 'absent')}"
        for name in first | second
        if first.get(name) != second.get(name)
    ]
