"""Skips the tests that need OpenCL where it is missing, unless that is forbidden."""

import functools
import subprocess

import pytest

import synth


def pytest_addoption(parser):
    parser.addoption(
        "--require-opencl", action="store_true", help="fail the OpenCL tests instead of skipping"
    )


@functools.cache
def has_opencl():
    runtime = next(each for each in synth.doctor().checks if each.name == "OpenCL runtime")
    program = b"#include <CL/cl.h>\nint main() {}"
    build = ["g++", "-x", "c", "-fsyntax-only", "-"]
    return (
        runtime.found and not subprocess.run(build, input=program, capture_output=True).returncode
    )


def pytest_runtest_setup(item):
    if item.get_closest_marker("opencl") and not has_opencl():
        stop = pytest.fail if item.config.getoption("--require-opencl") else pytest.skip
        stop("OpenCL is missing: apt install pocl-opencl-icd ocl-icd-opencl-dev")
