"""Bad input ends with status 1 and its cause, and leaves earlier output whole."""

import json
import shutil
import subprocess

import pytest

from synth.frontend import Toolkit
from tests.cli.conftest import PROGRAMS, contents, run_synth


@pytest.fixture
def refusal(shrunk, tmp_path):
    """Runs a command over an earlier proxy, and gives its message."""
    folder = shutil.copytree(shrunk[0], tmp_path / "mini")

    def refusal(command, input, *args):
        ran = run_synth(command, input, "-o", folder, "--json", *args, status=1)
        assert contents(folder) == contents(shrunk[0])
        assert ran.stderr.endswith(f"synth: error: {ran.json['error']}\n")
        return ran.json["error"]

    return refusal


def line_of(marker):
    lines = (PROGRAMS / "cases.cu").read_text().splitlines()
    return f"cases.cu:{next(n for n, line in enumerate(lines, 1) if marker in line)}"


@pytest.mark.parametrize(
    ("case", "causes"),
    [
        ("texture", ["tex.1d", "sample", line_of("the fetch")]),
        ("overrun", ["out of bounds", "fill", line_of("the store")]),
        ("deadlock", ["deadlock", "wait_for", line_of("the spin")]),
        ("crash", ["Segmentation fault"]),
        ("fail", ["status 7"]),
        ("nothing", ["launched no kernel"]),
    ],
)
def test_a_program_that_goes_wrong(refusal, cases, case, causes):
    message = refusal("shrink", cases, "--", case)
    assert [each for each in causes if each not in message] == [], message


def test_a_compile_error(refusal, tmp_path):
    source = tmp_path / "[red]typo.cu"
    source.write_text("int main() {\n  return undeclared;\n}\n")
    message = refusal("shrink", source)
    assert "[red]typo.cu(2)" in message
    assert "undeclared" in message


def test_a_binary_with_a_static_runtime(refusal, tmp_path):
    source, program, nvcc = tmp_path / "static.cu", tmp_path / "static", Toolkit.find().nvcc
    source.write_text("__global__ void k() {}\nint main() { k<<<1, 1>>>(); }")
    subprocess.run([nvcc, source, "-L", nvcc.parents[1] / "lib", "-o", program], check=True)
    message = refusal("shrink", program)
    assert "static CUDA runtime" in message
    assert "synth cc" in message


def test_a_missing_input(refusal, tmp_path):
    assert "absent.cu: No such file" in refusal("shrink", tmp_path / "absent.cu")


def test_a_failed_profile_leaves_the_earlier_one(cases, tmp_path):
    (tmp_path / "p.json").write_text("earlier")
    ran = run_synth("profile", cases, "-o", tmp_path / "p.json", "--", "crash", status=1)
    assert ran.stdout == ""
    assert contents(tmp_path) == {"p.json": b"earlier"}


def changed(change):
    def damage(text):
        fields = json.loads(text)
        change(fields, fields["kernels"][0])
        return json.dumps(fields)

    return damage


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "[]", "not a kernel-synth profile"),
        (changed(lambda top, _: top.update(version=99)), "version 99"),
        (changed(lambda _, kernel: kernel.pop("strata")), "strata"),
        (changed(lambda _, kernel: kernel["strata"][0].update(launches=-1)), "launches"),
        (changed(lambda _, kernel: kernel.update(ptx=kernel["ptx"][:-9])), "damaged"),
    ],
    ids=["cut short", "another file", "a later version", "no strata", "a bad count", "bad PTX"],
)
def test_a_damaged_profile(refusal, shrunk, tmp_path, damage, cause):
    path = tmp_path / "damaged.json"
    path.write_text(damage((shrunk[0] / "profile.json").read_text()))
    message = refusal("synthesize", path)
    assert str(path) in message
    assert cause in message.replace(str(path), "")


def test_show_refuses_a_file_that_is_no_profile(cases):
    assert "is not a profile" in run_synth("show", cases, status=1).stderr
