"""Writes logs in the layout of GPGPU-Sim's, with figures that a test chooses."""

from dataclasses import dataclass, field

BANNER = "        *** GPGPU-Sim Simulator Version 4.2.0  [build of a test] ***\n"
EXIT = "GPGPU-Sim: *** exit detected ***\n"
OPTIONS = {
    "-gpgpu_n_clusters": 30,
    "-gpgpu_dram_buswidth": 2,
    "-gpgpu_dram_burst_length": 16,
    "-gpgpu_max_cycle": 0,
    "-gpgpu_kernel_launch_latency": 5000,
    "-gpgpu_TB_launch_latency": 0,
}


@dataclass
class Launch:
    kernel: str = "_Z1kPf"
    cycles: int = 1000
    """Without launch latency."""
    instructions: int = 6400
    blocks: int = 2
    l1: tuple[int, int] = (80, 20)
    l2: tuple[int, int] = (40, 4)
    dram: tuple[int, int, int] = (6, 3, 1)
    """Reads, writes and activations in each of two channels."""
    scoreboard: int = 700
    before: str = ""
    """What the program prints before it."""
    counters: dict[str, int] = field(default_factory=dict)
    """More, printed as running totals."""
    lines: str = ""
    stream: int = 0


def dump(options):
    return "".join(f"{name:<20} {value!s:>20} # about it\n" for name, value in options.items())


def signed(count):
    return (count + 2**31) % 2**32 - 2**31


def reports(launches, options=OPTIONS):
    """A quarter of the warp instructions have 16 lanes, and the rest 32."""
    text, latency = "", int(options.get("-gpgpu_kernel_launch_latency", 0))
    per_block = int(options.get("-gpgpu_TB_launch_latency", 0))
    for n, launch in enumerate(launches, 1):

        def total(figure, so_far=launches[:n]):
            return sum(map(figure, so_far))

        def cycles(each):
            return each.cycles + latency + per_block * each.blocks

        warps = total(lambda each: each.instructions // 32)
        by_lanes = {16: warps // 4, 32: warps - warps // 4}
        reads, writes, opened = (total(lambda each, k=k: each.dram[k]) for k in range(3))
        channel = f"n_cmd=9 n_act={opened} n_rd={reads} n_rd_L2_A=0 n_write=0 n_wr_bk={writes}\n"
        text += launch.before
        for kernel in launch.kernel.split():
            text += (
                f"launching kernel name: {kernel} uid: {n}\n"
                if "-trace" in options
                else f"GPGPU-Sim PTX: pushing kernel '{kernel}' to stream 0, gridDim= (1,1,1)\n"
            )
        text += (
            f"kernel_name = {launch.kernel} \nkernel_stream_id = {launch.stream}\n"
            f"gpu_sim_cycle = {cycles(launch)}\ngpu_sim_insn = {launch.instructions}\n"
            f"gpu_ipc = {launch.instructions / cycles(launch):12.4f}\n"
            f"gpu_tot_sim_cycle = {total(cycles)}\n"
            f"gpu_tot_sim_insn = {total(lambda each: each.instructions)}\n"
            f"gpu_tot_ipc = {total(lambda each: each.instructions) / total(cycles):12.4f}\n"
            f"gpu_tot_issued_cta = {total(lambda each: each.blocks)}\ngpu_occupancy = -nan% \n"
            f"\tL1D_total_cache_accesses = {total(lambda each: each.l1[0])}\n"
            f"\tL1D_total_cache_misses = {total(lambda each: each.l1[1])}\n"
            f"gpgpu_n_tot_w_icount = {warps}\nWarp Occupancy Distribution:\n"
            f"Stall:{5 * n}\tW0_Idle:{7 * n}"
            f"\tW0_Scoreboard:{signed(total(lambda each: each.scoreboard))}"
            + "".join(f"\tW{lanes}:{by_lanes.get(lanes, 0)}" for lanes in range(1, 33))
            + f"\n{channel}n_act = {opened} \n{channel}"
            f"L2_total_cache_accesses = {total(lambda each: each.l2[0])}\n"
            f"L2_total_cache_misses = {total(lambda each: each.l2[1])}\n"
        )
        for name in launch.counters:
            count = total(lambda each, name=name: each.counters.get(name, 0))
            text += f"{name} = {signed(count)}\n"
        text += f"{launch.lines}gpgpu_simulation_time = 0 days, 0 hrs, 0 min, {n} sec ({n} sec)\n"
    return text


def log_text(launches, **changes):
    options = OPTIONS | {f"-{name}": value for name, value in changes.items()}
    registers = "GPGPU-Sim PTX: Kernel '_Z1kPf' : regs=21, lmem=0, smem=0, cmem=360\n"
    return BANNER + dump(options) + registers + reports(launches, options) + EXIT
