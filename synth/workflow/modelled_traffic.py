"""What the latency-gap model expects a kernel to move through each level of memory."""

import numpy as np

from synth.gpus import Gpu
from synth.models.latency_gap import Emulated, budget_for
from synth.profile.schema import KernelProfile


def modelled_sectors(kernel: KernelProfile, gpu: Gpu) -> tuple[float, float, float]:
    """At L1, at L2 and at DRAM, over all of its launches."""
    l1 = l2 = dram = 0.0
    for stratum in kernel.strata:
        model = Emulated(kernel, stratum, gpu, gpu.sm.count, budget_for(kernel))
        sites = model.kit.sites
        misses = stratum.launches * model.shape.busy_sms * model.site_executions * sites["misses"]
        l1 += sum(each.sectors for each in stratum.accesses)
        l2 += float(misses.sum())
        dram += float(
            np.dot(misses, sites["dram_share"] + sites["eviction_gap"] / sites["dram_gap"])
        )
    return l1, l2, dram
