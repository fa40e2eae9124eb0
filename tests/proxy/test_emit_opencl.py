"""proxy.cl and its host, run on whichever OpenCL device is installed."""

import os
import subprocess

import numpy as np
import pytest

from synth.proxy.emit import parse_output
from synth.proxy.script import Script
from tests.proxy import test_emit_forms as forms
from tests.proxy import test_emit_scripts as scripts

pytestmark = pytest.mark.opencl


def build(script, folder, first_line=""):
    files = scripts.showing_arena(script, "proxy_host.c")
    scripts.write_files(files | {"proxy.cl": f"{first_line}\n{files['proxy.cl']}"}, folder)
    flags = "CFLAGS=-Wall -Wextra -pedantic -Werror"
    subprocess.run(["make", "opencl", flags], cwd=folder, check=True)


def run(script, folder, first_line=""):
    """Its output and its arena."""
    build(script, folder, first_line)
    elsewhere = folder / "elsewhere"
    elsewhere.mkdir()
    # As many compute units as the machine has SMs make the same waves.
    environment = os.environ | {"POCL_MAX_PTHREAD_COUNT": str(scripts.GPU.sm.count)}
    ran = subprocess.run(
        [folder / "proxy_opencl"],
        cwd=elsewhere,
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (ran.returncode, ran.stderr) == (0, "")
    assert ran.stdout.endswith("\nPASSED\n")
    return parse_output(ran.stdout), np.fromfile(elsewhere / "arena.bin", np.uint8)


def test_it_computes_and_prints_what_the_script_does(tmp_path):
    script = scripts.mixed_script()
    (output, arena), (expected, launches) = run(script, tmp_path), scripts.perform(script)
    assert output.launches == launches
    np.testing.assert_array_equal(arena, expected)


def test_every_form_runs_and_has_its_value_where_opencl_can_give_it(tmp_path):
    script = forms.forms_script(forms.EVERY_FORM)
    (_, arena), (expected, _) = run(script, tmp_path), scripts.perform(script)
    wrong = forms.differing(forms.EVERY_FORM, arena, expected)
    assert [each for each in wrong if each not in forms.forms(forms.ONLY_RUN)] == []


_UNRULY = """
.entry unruly(.param .u64 out) {
.reg .pred %p<3>; .reg .b32 %r<6>; .reg .b64 %d<4>;
.shared .align 4 .b8 few[8]; .local .align 4 .b8 stack[4];
ld.param.u64 %d0, [out]; mov.u32 %r0, %tid.x;
ld.shared.u32 %r1, [few+-4]; ld.shared.u32 %r1, [few+100000]; ld.local.u32 %r2, [stack+4096];
ld.global.u32 %r2, [%d0+1000000000]; mov.u64 %d1, 0; ld.u32 %r2, [%d1]; div.s32 %r1, %r1, %r2;
and.b32 %r3, %r0, 3;
UNEVEN: setp.eq.u32 %p0, %r3, 0; @%p0 bra SPIN; bar.sync 0; sub.u32 %r3, %r3, 1; bra UNEVEN;
SPIN: atom.global.add.u32 %r4, [%d0], 1;
WAIT: ld.volatile.global.u32 %r4, [%d0+4]; setp.eq.u32 %p1, %r4, 0; @%p1 bra WAIT;
ret; }
"""


def test_stray_loads_uneven_barriers_and_endless_waits_all_end(tmp_path):
    kernel = scripts.kernel("unruly", _UNRULY)
    script = Script(256, (scripts.run(kernel, (2, 1, 1), (40, 1, 1), bytes(8), ((0, 0),)),))
    _, arena = run(script, tmp_path, "#define CLAMP_ALL 1")
    assert arena.view("<u4")[0] == 80


_PASSING = """
.entry passing(.param .align 16 .b8 given[{size}]) {{
.reg .pred %p; .reg .b32 %r<8>; .reg .b64 %d<2>; .shared .align 4 .b8 ring[256];
ld.param.u64 %d0, [given]; ld.param.v2.u32 {{%r0, %r1}}, [given+{last}]; mov.u32 %r2, %tid.x;
mov.u32 %r3, ring; mad.lo.u32 %r4, %r2, 4, %r3; sub.u32 %r4, %r4, 64; mad.lo.u32 %r5, %r2, -4, %r3;
AGAIN: mad.lo.u32 %r1, %r1, 3, %r2; st.shared.u32 [%r4+64], %r1; bar.sync 0;
ld.shared.u32 %r1, [%r5+252]; bar.sync 0;
sub.u32 %r0, %r0, 1; setp.ne.u32 %p, %r0, 0; @%p bra AGAIN;
mad.wide.u32 %d0, %r2, 4, %d0; st.global.u32 [%d0], %r1; ret; }}
"""


@pytest.mark.parametrize("size", [16, 2048])
def test_plain_barriers_negative_bases_and_parameters_of_any_size(tmp_path, size):
    kernel = scripts.kernel("passing", _PASSING.format(size=size, last=size - 8))
    params = bytes(size - 8) + np.array([3, 7], "<u4").tobytes()
    script = Script(256, (scripts.run(kernel, (1, 1, 1), (64, 1, 1), params, ((0, 0),)),))
    np.testing.assert_array_equal(run(script, tmp_path)[1], scripts.perform(script)[0])
    assert "goto meet" not in (tmp_path / "proxy.cl").read_text()


_COUNTING = """
.entry counting(.param .u64 out) {
.reg .pred %p; .reg .b32 %r<2>; .reg .b64 %d; ld.param.u64 %d, [out]; mov.u32 %r0, 100000;
AGAIN: atom.global.add.u32 %r1, [%d], 1; sub.u32 %r0, %r0, 1; setp.ne.u32 %p, %r0, 0; @%p bra AGAIN;
ret; }
"""


def test_a_long_loop_of_atomics_is_not_taken_for_a_wait(tmp_path):
    kernel = scripts.kernel("counting", _COUNTING)
    script = Script(256, (scripts.run(kernel, (1, 1, 1), (1, 1, 1), bytes(8), ((0, 0),)),))
    assert run(script, tmp_path)[1].view("<u4")[0] == 100_000


def test_a_missing_source_is_named(tmp_path):
    build(scripts.mixed_script(), tmp_path)
    ran = subprocess.run([tmp_path / "proxy_opencl", "absent.cl"], capture_output=True, text=True)
    assert ran.returncode == 1
    assert "cannot read absent.cl" in ran.stderr
