"""A stored profile loads as it was, and a damaged one is refused or still works."""

import copy
import json
import random
from collections import defaultdict

import numpy as np
import pytest

from synth.errors import FormatError, SynthError
from synth.profile.file import load_profile, profile_text
from synth.proxy.synthesis import Settings, synthesize_files
from tests.profile.profiling import GPU, Run

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CHASE = """ld.global.u32 r0, [%mine]; ld.const.u32 r1, [hops];
AGAIN: mad.wide.u32 d0, r0, 4, %a; ld.global.u32 r0, [d0];
setp.lt.u32 p0, r0, 9; @p0 st.global.u32 [seen], r0;
sub.u32 r1, r1, 1; setp.gt.s32 p1, r1, 0; @p1 bra AGAIN; ret;"""
MARK = 'x"); */ injected(); /*'


@pytest.fixture(scope="module")
def profile():
    run = Run(CHASE, before=".const .align 4 .u32 hops = 6; .global .align 4 .u32 seen;")
    return run.launch(np.random.default_rng(0).integers(0, 64, 64, np.uint32), grid=2).profile()


def test_it_loads_as_it_was(profile, tmp_path):
    (path := tmp_path / "profile.json").write_text(profile_text(profile))
    assert load_profile(path).model_dump() == profile.model_dump()


def edited(fields, place, value):
    root = inner = copy.deepcopy(fields)
    for key in place[:-1]:
        inner = inner[key]
    inner[place[-1]] = value
    return json.dumps(root)


STRATUM = ("kernels", 0, "strata", 0)
SAMPLE = (*STRATUM, "samples", 0)


@pytest.mark.parametrize(
    ("place", "value", "problem"),
    [
        (("version",), 99, "version 99"),
        (("kernels", 0, "name"), MARK, "damaged"),
        (("kernels", 0, "ptx", -2), MARK, "damaged"),
        ((*STRATUM, "thread_instructions"), 1, "does not add up"),
        ((*STRATUM, "accesses", 0, "lane_stride"), 2**63 - 1, "access .* impossible"),
        ((*STRATUM, "launches"), 10**9, "too many launches"),
        ((*SAMPLE, "call", "grid", 0), 2**30, "larger than its stratum"),
        ((*SAMPLE, "call", "params"), "00", "parameters"),
        ((*SAMPLE, "call", "buffers", 0, "symbol"), None, "no buffer"),
        ((*SAMPLE, "tables", 0, "stretches", 0, "records"), 2**40, "table"),
    ],
)
def test_damage_is_named(profile, tmp_path, place, value, problem):
    (path := tmp_path / "bad").write_text(edited(json.loads(profile_text(profile)), place, value))
    with pytest.raises(FormatError, match=problem):
        load_profile(path)


def test_a_copy_whose_lanes_only_fill_with_zeros_loads(tmp_path):
    body = """.shared .align 4 .b8 tile[4]; setp.lt.u32 p0, %t, 5;
    cp.async.ca.shared.global [tile], [%mine], 4, p0; cp.async.wait_all; ret;"""
    made = Run(body).launch(np.zeros(32, np.uint32)).profile()
    (path := tmp_path / "p.json").write_text(profile_text(made))
    assert load_profile(path).thread_instructions == 32 * made.warp_instructions - 5


def edits(value, place=()):
    """Each field's place, with each wrong value that is worth giving it."""
    match value:
        case dict() | list():
            wrong = [[], value[:-1], value * 2] if isinstance(value, list) else []
            for key, each in value.items() if isinstance(value, dict) else enumerate(value):
                yield from edits(each, (*place, key))
        case bool():
            wrong = [not value]
        case int() | float():
            wrong = [0, -1, value + 1, 1000 * value, 2**36, 2**62, 10**400]
        case _:
            wrong = [None, "", 1, "thread", MARK]
    yield from ((place, each) for each in wrong if each != value)


def outcome(path):
    try:
        loaded = load_profile(path)
    except FormatError:
        return "refused"
    counts = defaultdict(lambda: loaded.kernels[0].registers)
    try:
        _, files = synthesize_files(loaded, GPU, Settings(), lambda _: counts)
    except SynthError as error:
        return str(error)
    sources = (text for name, text in files.items() if not name.endswith(".json"))
    return "injected" if any("injected()" in each for each in sources) else "works"


def test_any_one_edit_is_refused_or_harmless(profile, tmp_path):
    fields, path, outcomes = json.loads(profile_text(profile)), tmp_path / "edited", {}
    for place, value in random.Random(0).sample(list(edits(fields)), 120):
        path.write_text(edited(fields, place, value))
        outcomes[outcome(path)] = place, value
    assert outcomes.keys() == {"refused", "works"}, outcomes
