"""Finds the lines that a proxy prints among a simulator's own."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from synth.errors import FormatError

# Not anchored at the start, as a simulator's thread may have left a line unfinished.
_OPENING = re.compile(r"proxy (\S+) stands for (\d+) thread instructions")
_LAUNCH = re.compile(
    r"proxy (\S+) launch (\d+) kernel (\S+) blocks (\d+) weight (-?\d+(?:\.\d+)?(?:e[-+]\d+)?)\r?\n"
)
_SCALE = re.compile(r"proxy \S+ counts of (\d+) scale by (\d+(?:\.\d+)?)\r?\n")


class ProxyLaunch(NamedTuple):
    kernel: str
    blocks: int
    weight: float
    scale: float = 1
    """Where one SM stands for all, what its counts are also multiplied by, but not its cycles."""


@dataclass(frozen=True)
class ProxyOutput:
    id: str
    thread_instructions: int
    """The original's."""
    launches: list[ProxyLaunch]


def parse_output(text: str) -> ProxyOutput:
    openings = _OPENING.findall(text)
    if len(openings) != 1:
        raise FormatError(f"the output should be of one run of a proxy, and is of {len(openings)}")
    ((proxy_id, thread_instructions),) = openings
    launches: list[ProxyLaunch] = []
    scales = {int(number): float(scale) for number, scale in _SCALE.findall(text)}
    for launch_id, number, kernel, blocks, weight in _LAUNCH.findall(text):
        if (launch_id, int(number)) != (proxy_id, len(launches) + 1):
            raise FormatError(f"the output of proxy {proxy_id} lacks launch {len(launches) + 1}")
        launches.append(ProxyLaunch(kernel, int(blocks), float(weight), scales.get(int(number), 1)))
    return ProxyOutput(proxy_id, int(thread_instructions), launches)
