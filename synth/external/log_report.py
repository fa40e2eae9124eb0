"""The statistics that a simulator prints after a launch, and that launch's share of them."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from synth.external.log_lines import increase, logged_count
from synth.gpus.machine import SECTOR_BYTES, WARP_SIZE

_COUNTERS = {
    "gpu_tot_sim_cycle": "cycles",
    "gpu_tot_sim_insn": "thread_instructions",
    "gpu_tot_issued_cta": "blocks",
    "gpgpu_n_tot_w_icount": "warp_instructions",
    "L1D_total_cache_accesses": "l1_accesses",
    "L1D_total_cache_misses": "l1_misses",
    "L1D_total_cache_pending_hits": "l1_pending_hits",
    "L1D_total_cache_reservation_fails": "l1_reservation_fails",
    "L2_total_cache_accesses": "l2_accesses",
    "L2_total_cache_misses": "l2_misses",
    "L2_total_cache_pending_hits": "l2_pending_hits",
    "L2_total_cache_reservation_fails": "l2_reservation_fails",
    "gpgpu_n_shmem_bkconflict": "shared_bank_conflicts",
}
REQUIRED = ("gpu_sim_cycle", "gpu_tot_sim_cycle", "gpu_tot_sim_insn", "gpgpu_n_tot_w_icount")
_STALLS = {"W0_Idle": "idle", "W0_Scoreboard": "scoreboard", "Stall": "pipeline"}

# None is anchored at the start, since the program may have left a line unfinished.
_COUNTER = re.compile(rf"({'|'.join(_COUNTERS)}|gpu_sim_cycle) *= *(-?\d+)\s*$")
_ISSUE_SLOTS = re.compile(r"(Stall|W0_Idle|W0_Scoreboard|W\d+):(-?\d+)")
_DRAM_CHANNEL = re.compile(r"\b(n_act|n_rd|n_rd_L2_A|n_write|n_wr_bk)=(\d+)")


@dataclass(frozen=True, slots=True)
class LoggedLaunch:
    """Cache and DRAM counts are in 32-byte sectors."""

    kernels: tuple[str, ...]
    """Mangled. Launches that overlap on several streams are reported as one."""
    blocks: int
    cycles: int
    """Without launch latency."""
    cycles_with_launch_latency: int
    thread_instructions: int
    warp_instructions: int
    simt_efficiency: float
    occupancy: float | None
    """None where the simulator printed NaN."""
    l1_accesses: int
    l1_misses: int
    l1_pending_hits: int
    l1_reservation_fails: int
    l2_accesses: int
    l2_misses: int
    l2_pending_hits: int
    l2_reservation_fails: int
    dram_reads: int
    dram_writes: int
    dram_activations: int
    shared_bank_conflicts: int
    stalls: Mapping[str, int]
    """Scheduler cycles without an issue: `idle`, `scoreboard` or `pipeline`."""

    @property
    def kernel(self) -> str:
        return " + ".join(self.kernels)

    @property
    def ipc(self) -> float:
        return self.thread_instructions / self.cycles


class Report:
    """Nearly all of its figures count from the start of the run."""

    def __init__(self, kernels: list[str]) -> None:
        self.kernels = tuple(kernels)
        self.counters: dict[str, int] = {}
        self.issue_slots: dict[str, int] = {}
        self.dram: Counter[str] = Counter()
        self.occupancy: float | None = None
        self.ended = False
        self._in_issue_slots = False

    def take(self, line: str) -> None:
        if self._in_issue_slots:
            self.issue_slots |= _counts(_ISSUE_SLOTS, line)
            self._in_issue_slots = f"W{WARP_SIZE}" not in self.issue_slots
        if "n_cmd=" in line:
            self.dram.update(_counts(_DRAM_CHANNEL, line))
        elif "_tot" in line or "gpu_sim_cycle" in line or "bkconflict" in line:
            if found := _COUNTER.search(line):
                self.counters.setdefault(found[1], logged_count(found[2]))
        elif "Warp Occupancy Distribution" in line:
            self._in_issue_slots = True
        elif "gpu_occupancy" in line and (found := re.search(r"= *(\d{1,3}\.\d+)%", line)):
            self.occupancy = float(found[1]) / 100


def _counts(pattern: re.Pattern[str], line: str) -> dict[str, int]:
    return {name: logged_count(count) for name, count in pattern.findall(line)}


def launch_between(before: Report, report: Report, options: Mapping[str, str]) -> LoggedLaunch:
    counts = {
        field: increase(before.counters.get(name, 0), report.counters[name])
        if name in report.counters
        else 0
        for name, field in _COUNTERS.items()
    }
    slots = Counter(
        {
            name: increase(before.issue_slots.get(name, 0), count)
            for name, count in report.issue_slots.items()
        }
    )
    warps_by_lanes = {lanes: slots[f"W{lanes}"] for lanes in range(1, WARP_SIZE + 1)}
    lanes = sum(lanes * warps for lanes, warps in warps_by_lanes.items())
    dram = report.dram - before.dram
    command_bytes = (
        option_number(options, "-gpgpu_dram_buswidth", 1)
        * option_number(options, "-gpgpu_dram_burst_length", SECTOR_BYTES)
        * option_number(options, "-gpgpu_n_mem_per_ctrlr", 1)
    )
    per_launch, per_block = launch_latency(options)
    cycles = counts.pop("cycles")
    return LoggedLaunch(
        kernels=report.kernels,
        cycles=max(cycles - per_launch - per_block * counts["blocks"], 0),
        cycles_with_launch_latency=cycles,
        simt_efficiency=lanes / (WARP_SIZE * sum(warps_by_lanes.values()) or 1),
        occupancy=report.occupancy,
        dram_reads=(dram["n_rd"] + dram["n_rd_L2_A"]) * command_bytes // SECTOR_BYTES,
        dram_writes=(dram["n_write"] + dram["n_wr_bk"]) * command_bytes // SECTOR_BYTES,
        dram_activations=dram["n_act"],
        stalls={cause: slots[name] for name, cause in _STALLS.items()},
        **counts,
    )


def launch_latency(options: Mapping[str, str]) -> tuple[int, int]:
    return (
        option_number(options, "-gpgpu_kernel_launch_latency", 0),
        option_number(options, "-gpgpu_TB_launch_latency", 0),
    )


def option_number(options: Mapping[str, str], name: str, default: int) -> int:
    return logged_count(options[name]) if options.get(name, "").isdecimal() else default
