"""How many blocks an SM holds at once, and how much L1 they leave."""

from synth.gpus.machine import WARP_SIZE, Gpu

_REGISTER_GRANULE = 4


def blocks_per_sm(gpu: Gpu, threads: int, registers: int, shared_bytes: int) -> int:
    """Resident blocks of `threads` threads with `registers` each, or 0 if none fits."""
    if threads < 1 or shared_bytes > gpu.sm.shared_bytes_per_block:
        return 0
    padded_threads = _round_up(threads, WARP_SIZE)
    limits = [gpu.sm.max_blocks, gpu.sm.max_threads // padded_threads]
    if registers:
        block_registers = padded_threads * _round_up(registers, _REGISTER_GRANULE)
        limits.append(gpu.sm.registers // block_registers)
    if shared_bytes:
        limits.append(gpu.sm.shared_bytes // shared_bytes)
    return min(limits)


def l1_bytes(gpu: Gpu, resident_shared_bytes: int) -> int:
    """What is left for L1 beside the smallest carve-out that holds this much shared memory."""
    carveouts = gpu.l1.shared_carveouts
    fitting = [size for size in carveouts if size >= resident_shared_bytes]
    return gpu.l1.unified_bytes - min(fitting, default=max(carveouts))


def _round_up(count: int, granule: int) -> int:
    return -(-count // granule) * granule
