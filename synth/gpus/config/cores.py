"""The options that describe an SM and its pipelines."""

from synth.gpus.config.draft import Draft
from synth.gpus.granules import WARP_SIZE

_INTEGERS = {
    "sm.max_blocks": "-gpgpu_shader_cta",
    "sm.registers": "-gpgpu_shader_registers",
    "sm.register_banks": "-gpgpu_num_reg_banks",
    # GPGPU-Sim puts this in the place of -gpgpu_shmem_size at every launch.
    "sm.shared_bytes": "-gpgpu_shmem_sizeDefault",
    "sm.shared_bytes_per_block": "-gpgpu_shmem_per_block",
    "sm.sub_cores": "-gpgpu_num_sched_per_core",
}
# GPGPU-Sim looks for these names anywhere in the value, in this order.
_SCHEDULERS = {
    "lrr": "lrr",
    "two_level_active": "lrr",
    "gto": "gto",
    "rrr": "lrr",
    "old": "gto",
    "warp_limiting": "gto",
}
_OPERATIONS = ("add", "minmax", "mul", "mad", "div")
_UNITS = {"int": "integer", "fp": "fp32", "dp": "fp64"}
_SHUFFLE_DEFAULTS = {"latency": 32, "interval": 4}
_FIRST_SECTORED_ARCHITECTURE = 40
_ARITHMETIC_STAGES = (0, 1, 2, 3, 5, 6, 7, 8)


def add_sm(draft: Draft) -> None:
    options = draft.options
    clusters, cores = options["-gpgpu_n_clusters"], options["-gpgpu_n_cores_per_cluster"]
    draft.put("sm.count", clusters.integer() * cores.integer(), clusters, cores)
    if cores.integer() > 1:
        draft.differs(cores, "each SM has its own port on the interconnect")

    pipeline = options["-gpgpu_shader_core_pipeline"]
    threads = pipeline.fields(rf"(\d{{1,10}}):{WARP_SIZE}(?::\d+)?", f"THREADS:{WARP_SIZE}")
    draft.put("sm.max_threads", int(threads[1]), pipeline)
    for key, option_key in _INTEGERS.items():
        draft.put_integer(key, option_key)
    draft.put_latency("sm.shared_latency", "-gpgpu_smem_latency")
    if (shared := options["-gpgpu_shmem_size"]).integer() != draft.values["sm.shared_bytes"]:
        draft.differs(shared, "-gpgpu_shmem_sizeDefault replaces it, as in GPGPU-Sim")
    if (coalescing := options["-gpgpu_coalesce_arch"]).integer() < _FIRST_SECTORED_ARCHITECTURE:
        draft.differs(coalescing, "accesses are coalesced into sectors")
    _add_scheduler(draft)
    _check_pipelines(draft)


def add_units(draft: Draft) -> None:
    for figure, word in (("latency", "latency"), ("interval", "initiation")):
        for suffix, unit in _UNITS.items():
            option = draft.options[f"-ptx_opcode_{word}_{suffix}"]
            if unit == "integer":
                cycles = option.integers(",", range(5, 7), "ADD,MAX,MUL,MAD,DIV[,SHFL] in cycles")
                shuffle = cycles.pop() if len(cycles) == 6 else _SHUFFLE_DEFAULTS[figure]
                draft.put(f"units.shuffle.{figure}", shuffle, option)
            else:
                cycles = option.integers(",", range(5, 6), "ADD,MAX,MUL,MAD,DIV in cycles")
            for operation, each in zip(_OPERATIONS, cycles, strict=True):
                draft.put(f"units.{unit}.{operation}.{figure}", each, option)
        # The misspelling is GPGPU-Sim's.
        for unit, suffix in (
            ("sfu", "sfu"),
            ("tensor", "tesnor" if word == "latency" else "tensor"),
        ):
            option = draft.options[f"-ptx_opcode_{word}_{suffix}"]
            whole = int(option.fields(r"\d{1,10}", "a whole number")[0])
            draft.put(f"units.{unit}.{figure}", whole, option)


def _add_scheduler(draft: Draft) -> None:
    option = draft.options["-gpgpu_scheduler"]
    name = next((each for each in _SCHEDULERS if each in option.value), None)
    if name is None:
        raise option.refusal(f"one of {', '.join(_SCHEDULERS)}")
    draft.put("sm.scheduler", _SCHEDULERS[name], option)
    if option.value != _SCHEDULERS[name]:
        draft.differs(option, f"the scheduler is {_SCHEDULERS[name]}")


def _check_pipelines(draft: Draft) -> None:
    sub_cores = draft.values["sm.sub_cores"]
    tensor = ["tensor_core"] * bool(draft.options["-gpgpu_tensor_core_avail"].integer())
    for unit in ("sp", "dp", "int", "sfu", *tensor):
        if (option := draft.options[f"-gpgpu_num_{unit}_units"]).integer() != sub_cores:
            draft.differs(option, f"an SM has {sub_cores}, one for each scheduler")
    option = draft.options["-gpgpu_pipeline_widths"]
    widths = option.integers(",", range(11, 14), "11 to 13 widths, with commas between")
    if any(widths[stage] != sub_cores for stage in _ARITHMETIC_STAGES):
        draft.differs(option, f"every stage is {sub_cores} wide, one for each scheduler")
