"""Every form of instruction on seeded values, against the oracle and against an H100's results."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest

from synth.emulator.device import Device
from synth.gpus import load_gpu
from synth.ptx.opcodes import NARROW_OPCODES, OPCODES, Effect
from synth.ptx.syntax import instruction
from tests.emulator import forms, oracle
from tests.emulator.conftest import launch

RECORDED = Path(__file__).with_name("h100_results.npz")
BY_THREAD = ("integers", "bits", "video", "floats", "halves", "conversions", "atomics")


@functools.cache
def _device():
    return Device(load_gpu("h100"))


@functools.cache
def emulated(form, threads=forms.THREADS):
    program = _device().load(forms.module(form, threads)).program("form")
    results = np.zeros((len(forms.operands(form, "=")), threads), np.uint64)
    arrays = forms.inputs(form, threads).ravel(), results.ravel(), np.zeros(4 * threads, np.uint64)
    launch(_device(), program, arrays, grid=threads // 32)
    return results


def _result_type(form):
    """The float that the form computes, if it computes one."""
    mnemonic = next(each for each in form.split() if not each.startswith(("st.", "[", "$", "{")))
    found = re.search(r"\.([bus]\d+|b?f\d+|tf32|e\dm\d)(x2)?\b", mnemonic)
    return found[0][1:] if found and found[1] in oracle.FORMATS and "setp" not in form else None


def _same(form, ours, theirs):
    """The bits of a NaN are not defined, except for the narrow types."""
    type_ = _result_type(form)
    if ours == theirs or (
        type_ not in ("f32", "f64", "tf32") and not form.startswith(("abs", "neg"))
    ):
        return ours == theirs
    type_ = type_.replace("tf", "f") + "x2" * (".v2." in form) if type_ else "u64"
    return str(oracle.numbers(type_, ours)) == str(oracle.numbers(type_, theirs))


def differences(form, expected, threads=forms.THREADS):
    """`expected` has a row for each result."""
    widths, sources = map(int, forms.operands(form, "=")), forms.inputs(form, threads).T.tolist()
    return [
        f"{form}: of {[hex(each) for each in given]}, {ours:#x} and not {theirs % 2**width:#x}"
        for width, *rows in zip(widths, emulated(form, threads).tolist(), expected, strict=False)
        for ours, theirs, given in zip(*rows, sources, strict=True)
        if theirs is not None and not _same(form, ours, theirs % 2**width)
    ][:2]


def by_oracle(form, threads=forms.THREADS):
    rows = (oracle.expected(form, each) for each in forms.inputs(form, threads).T.tolist())
    return list(zip(*rows, strict=True))


@functools.cache
def by_gpu(path=RECORDED):
    """The rows of each form that was recorded. One that was added since has only the oracle."""
    with np.load(path) as recorded:
        rows, texts = iter(recorded["results"].tolist()), recorded["forms"].astype(str).tolist()
    return {form: [next(rows) for _ in forms.operands(form, "=")] for form in texts}


@pytest.mark.parametrize("family", BY_THREAD)
def test_results_are_the_oracles(family):
    assert [x for form in forms.FAMILIES[family] for x in differences(form, by_oracle(form))] == []


@pytest.mark.skipif(not RECORDED.exists(), reason="no GPU's results are recorded")
@pytest.mark.parametrize("family", [*BY_THREAD, "warp", "products", "transfers"])
def test_results_are_a_gpus(family):
    recorded = [form for form in forms.FAMILIES[family] if form in by_gpu()]
    assert recorded
    assert [each for form in recorded for each in differences(form, by_gpu()[form])] == []


@pytest.mark.parametrize("form", forms.FAMILIES["approximate"])
def test_an_approximation_is_within_two_units_in_the_last_place(form):
    type_, function = _result_type(form), oracle.APPROXIMATE[form.partition(".")[0]]
    element = type_.removesuffix("x2")
    for result, *sources in zip(
        *emulated(form).tolist(), *forms.inputs(form).tolist(), strict=True
    ):
        for n, ours in enumerate(oracle.numbers(type_, result)):
            with np.errstate(all="ignore"):
                exact = float(function(*(np.float64(oracle.numbers(type_, x)[n]) for x in sources)))
            bits = oracle.rounded(element, exact, ())
            near = [oracle.number(element, bits + step) for step in range(-2, 3)]
            is_flushed = "ftz" in form and ours == 0 and abs(exact) < 2.0**-126
            assert ours in near or is_flushed or (ours != ours and exact != exact), sources


def test_the_forms_cover_every_opcode_that_computes():
    text = " ".join(form for family in forms.FAMILIES.values() for form in family)
    tried = [instruction(each) for each in re.findall(r"\b[a-z]\w*\.[\w.]+", text)]
    computing = {name for name, row in OPCODES.items() if row.meaning and row.effect is Effect.NONE}
    assert computing - {at.opcode for at in tried} == {"mov", "cvta", "isspacep", "activemask"}
    assert set(NARROW_OPCODES) - {at.opcode for at in tried if at.is_narrow} == {"red"}
