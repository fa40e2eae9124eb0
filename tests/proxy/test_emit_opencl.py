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


def build(script, folder):
    scripts.write_files(scripts.showing_arena(script, "proxy_host.c"), folder)
    flags = "CFLAGS=-Wall -Wextra -pedantic -Werror"
    subprocess.run(["make", "opencl", flags], cwd=folder, check=True)


def run(script, folder):
    """Its output and its arena."""
    build(script, folder)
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
    _, arena = run(script, tmp_path)
    assert arena.view("<u4")[0] == 80


def test_a_missing_source_is_named(tmp_path):
    build(scripts.mixed_script(), tmp_path)
    ran = subprocess.run([tmp_path / "proxy_opencl", "absent.cl"], capture_output=True, text=True)
    assert ran.returncode == 1
    assert "cannot read absent.cl" in ran.stderr
