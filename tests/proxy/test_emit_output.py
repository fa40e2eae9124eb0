"""Reading a proxy's lines out of a simulator's log."""

import pytest

from synth.errors import FormatError
from synth.proxy.emit import ProxyOutput, parse_output

LOG = """GPGPU-Sim: synchronize waiting for inactive GPU simulation
proxy 7f stands for 5000000000 thread instructions
proxy 7f launch 1 kernel _Z1aPf blocks 240 weight 0
gpu_sim_insn = 10
unfinished line: proxy 7f launch 2 kernel b blocks 1 weight -1.5e-05
proxy 7f counts of 2 scale by 29.5
PASSED
"""


def test_its_lines_are_found_among_others():
    launches = [("_Z1aPf", 240, 0.0, 1), ("b", 1, -1.5e-05, 29.5)]
    assert parse_output(LOG) == ProxyOutput("7f", 5_000_000_000, launches)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("PASSED\n", "is of 0"),
        (LOG * 2, "is of 2"),
        (LOG.replace("launch 1", ""), "lacks launch 1"),
    ],
)
def test_a_log_that_is_not_one_whole_run_is_refused(text, message):
    with pytest.raises(FormatError, match=message):
        parse_output(text)
