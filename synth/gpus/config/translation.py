"""From GPGPU-Sim's options to a whole machine."""

from synth.gpus.config.caches import add_l1, add_l2
from synth.gpus.config.cores import add_sm, add_units
from synth.gpus.config.draft import Draft
from synth.gpus.config.dram import add_dram
from synth.gpus.config.options import Options
from synth.gpus.description import Description

_CLOCK = r"(\d+\.?\d*(?:[eE]\+?\d)?)"


def translate(options: Options, name: str) -> Description:
    draft = Draft(options)
    major, minor = (options[f"-gpgpu_compute_capability_{part}"] for part in ("major", "minor"))
    draft.put("compute_capability", (major.integer(), minor.integer()), major, minor)
    draft.put_integer("launch_latency_cycles", "-gpgpu_kernel_launch_latency")
    for add in (_add_clocks, add_sm, add_units, add_l1, _add_interconnect, add_dram, add_l2):
        add(draft)
    return draft.finished(name)


def _add_clocks(draft: Draft) -> None:
    option = draft.options["-gpgpu_clock_domains"]
    clocks = option.fields(":".join([_CLOCK] * 4), "four clocks, CORE:INTERCONNECT:L2:DRAM")
    sm, interconnect, l2, dram = map(float, clocks.groups())
    draft.put("sm.clock_mhz", sm, option)
    draft.put("interconnect.clock_mhz", None if interconnect == sm else interconnect, option)
    draft.put("l2.clock_mhz", None if l2 == sm else l2, option)
    draft.put("dram.clock_mhz", dram, option)


def _add_interconnect(draft: Draft) -> None:
    draft.put_integer("interconnect.buffer_packets", "-icnt_in_buffer_limit")
    outputs = draft.options["-icnt_out_buffer_limit"]
    if outputs.integer() != draft.values["interconnect.buffer_packets"]:
        draft.differs(outputs, "output buffers are as large as input buffers")
