"""Finds the lines that a proxy prints among a simulator's own."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from synth.errors import FormatError

# Not anchored at the start, as a simulator's thread may have left a line unfinished.
_OPENING = re.compile(r"proxy (\S+) stands for ([1-9]\d{0,19}) thread instructions")
_LAUNCH = re.compile(
    r"proxy (\S+) launch (\d{1,9}) kernel (\S+) blocks (\d{1,20}) "
    r"weight (-?\d{1,20}(?:\.\d+)?(?:e[-+]\d\d?)?)\r?\n"
)
_SCALE = re.compile(r"proxy \S+ counts of (\d{1,9}) scale by (\d{1,20}(?:\.\d+)?)\r?\n")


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
    if len(scales) != len(re.findall(rf"proxy {re.escape(proxy_id)} counts of ", text)):
        raise FormatError(f"the output of proxy {proxy_id} has a scale that cannot be read")
    for launch_id, number, kernel, blocks, weight in _LAUNCH.findall(text):
        if (launch_id, int(number)) != (proxy_id, len(launches) + 1):
            raise FormatError(f"the output of proxy {proxy_id} lacks launch {len(launches) + 1}")
        launches.append(ProxyLaunch(kernel, int(blocks), float(weight), scales.get(int(number), 1)))
    return ProxyOutput(proxy_id, int(thread_instructions), launches)
