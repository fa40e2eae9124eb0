import pytest

from synth.ptx.link import link
from synth.ptx.module import Module
from synth.ptx.uniformity import meets_every_barrier

FRAME = """.entry k(.param .u64 a, .param .u32 n) {{
.reg .pred p, q; .reg .b32 r, t; .reg .b64 d; .shared .u32 word;
ld.param.u64 d, [a]; mov.u32 t, %tid.x; setp.eq.u32 q, t, 0; {} ret; }}"""
LEAVE = "setp.eq.u32 p, r, 0; @p ret; bar.sync 0;"
REPEAT = "AGAIN: bar.sync 0; sub.u32 r, r, 1; setp.ne.u32 p, r, 0; @p bra AGAIN;"
COUNTS = {
    "ld.param.u32 r, [n];": True,
    "mov.u32 r, %ctaid.y;": True,
    "ld.shared.u32 r, [word];": True,
    "ld.global.nc.u32 r, [d];": True,
    "mov.u32 r, 3; @q bra ON; st.shared.u32 [word], t; ON:": True,
    "mov.u32 r, t;": False,
    "mov.u32 r, %clock;": False,
    "ld.shared.u32 r, [t];": False,
    "ld.volatile.shared.u32 r, [word];": False,
    "ld.global.u32 r, [d];": False,
    "atom.shared.add.u32 r, [word], 1;": False,
    "mov.u32 r, 3; @q mov.u32 r, 4;": False,
    "mov.u32 r, 3; @q bra ON; mov.u32 r, 4; ON:": False,
    "mov.u32 r, 0; MORE: add.u32 r, r, 1; setp.lt.u32 q, r, t; @q bra MORE;": False,
}


def meets(body):
    return meets_every_barrier(link(Module(FRAME.format(body)), "k"))


@pytest.mark.parametrize("use", [LEAVE, REPEAT])
@pytest.mark.parametrize("count", COUNTS)
def test_barriers_are_met_if_what_steers_them_is_the_same_for_all(count, use):
    assert meets(count + use) == COUNTS[count]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("bar.sync 0; @q ret; st.shared.u32 [word], t;", True),
        ("@q bar.sync 0;", False),
        ("bar.sync 0, 64;", False),
        ("bar.arrive 0, 64;", False),
    ],
)
def test_a_barrier_must_be_for_the_whole_block(body, expected):
    assert meets(body) == expected
