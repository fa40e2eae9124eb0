"""The changed machines on which a cut is checked. One that is right by luck is unlikely to stay so.

Memory's changes are on one machine and the SMs' on the other, so that their errors can't cancel.
"""

from collections.abc import Sequence

from synth.gpus import Gpu
from synth.gpus.machine import LINE_BYTES


def panel(gpu: Gpu, more: Sequence[Gpu]) -> dict[str, Gpu]:
    """Each machine under a description of what differs."""
    sms = max(gpu.sm.count * 4 // 5, 1)
    scheduler = "gto" if gpu.sm.scheduler == "lrr" else "lrr"
    replacement = "fifo" if gpu.l2.replacement == "lru" else "lru"
    ways = max(gpu.l2.ways * 3 // 4, 1)
    memory = {
        "dram.clock_mhz": max(gpu.dram.clock_mhz * 0.6, 10),
        "l2.ways": ways,
        "l2.size": gpu.l2_sets * gpu.l2_slices * ways * LINE_BYTES,
        "l2.replacement": replacement,
    }
    return {
        f"60% of the DRAM clock, and {ways} ways of {replacement} L2": gpu.changed(memory),
        f"{sms} SMs with {scheduler} schedulers": gpu.changed(
            {"sm.count": sms, "sm.scheduler": scheduler}
        ),
        **{each.name: each for each in more},
    }
