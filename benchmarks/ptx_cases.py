"""Runs the PTX cases of ZLUDA, and counts those that are right, refused and wrong.

    python benchmarks/ptx_cases.py ZLUDA/ptx/src/test/spirv_run

The folder's `mod.rs` has each case's input and expected output, as Rust arrays.
"""

import math
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from synth.emulator.device import Device, Launch
from synth.errors import PtxError, SynthError, UnsupportedError
from synth.gpus import load_gpu

_CASE = re.compile(r"^test_ptx(_with_32|_warp)?!\(\s*(\w+),\s*(\[.*?\])\s*\);", re.M | re.S)
_CONSTANTS = {"NAN": math.nan, "INFINITY": math.inf, "NEG_INFINITY": -math.inf, "PI": math.pi}
_DYNAMIC_SHARED_BYTES = 1024
_PAGE_BYTES = 4096


def _dtype(items: list[str]) -> np.dtype:
    """As Rust infers it: from any element that says, or else a double or an int."""
    for item in items:
        if item.endswith(".to_bits()"):
            continue
        named = re.match(r"(?:\w+::)*?([uif])(8|16|32|64)::", item)
        suffix = r"([ui])(8|16|32|64)$" if "0x" in item else r"([uif])(8|16|32|64)$"
        if found := named or re.search(suffix, item):
            return np.dtype(f"{found[1]}{int(found[2]) // 8}")
    return np.dtype("f8" if any("." in each for each in items) else "i4")


def _value(item: str, dtype: np.dtype) -> float:
    if item.endswith(".to_bits()"):
        return int(np.float16(_value(item.removesuffix(".to_bits()"), dtype)).view("u2"))
    if " / " in item:
        return _value(item.split(" / ")[0], dtype) / _value(item.split(" / ")[1], dtype)
    if call := re.search(r"::from_(\w+)\((.*)\)", item):
        inner = _value(call[2], dtype)
        return np.array(inner, f"u{dtype.itemsize}").view(dtype) if call[1] == "bits" else inner
    if "::" in item:
        name = item.rpartition("::")[2]
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        return np.iinfo(dtype).min if name == "MIN" else np.iinfo(dtype).max
    digits = re.sub(r"[ui]\d+$" if "0x" in item else r"[uif]\d+$", "", item).replace("_", "")
    return float(digits) if "." in digits else int(digits, 0)


def _array(text: str) -> np.ndarray:
    items = [each.strip() for each in text.split(",") if each.strip()]
    dtype = _dtype(items)
    return np.array([_value(each, dtype) for each in items], dtype)


def cases(folder: Path) -> Iterator[tuple[str, int, list[np.ndarray]]]:
    """Each name, its threads, and its input if it has one followed by its output."""
    for kind, name, arrays in _CASE.findall(re.sub(r"//.*", "", (folder / "mod.rs").read_text())):
        threads = 64 if kind == "_warp" else 1
        yield name, threads, [_array(each) for each in re.findall(r"\[(.*?)\]", arrays, re.S)]


def is_right(ptx: str, name: str, threads: int, arrays: list[np.ndarray]) -> bool:
    device, (*inputs, expected) = Device(load_gpu("h100")), arrays
    program = device.load(ptx).program(name)
    # A GPU's allocations are whole pages, and a few cases write past their arrays.
    addresses = [device.allocate(each.nbytes + _PAGE_BYTES) for each in arrays]
    for address, each in zip(addresses, inputs, strict=False):
        device.write(address, each)
    params = np.array([addresses[0], addresses[-1]], np.uint64).tobytes()
    device.launch(Launch(program, (1, 1, 1), (threads, 1, 1), params, 32, _DYNAMIC_SHARED_BYTES))
    results = np.frombuffer(device.read(addresses[-1], expected.nbytes), expected.dtype)
    return np.array_equal(results, expected)


def main(folder: Path) -> int:
    outcomes: Counter[str] = Counter()
    for name, threads, arrays in cases(folder):
        try:
            right = is_right((folder / f"{name}.ptx").read_text(), name, threads, arrays)
            outcome, reason = "right" if right else "wrong", "other values"
        except SynthError as error:
            refused = isinstance(error, PtxError | UnsupportedError)
            outcome, reason = "refused" if refused else "faulted", str(error)
        outcomes[outcome] += 1
        if outcome != "right":
            print(f"{outcome} {name}: {reason}")
    print(f"{outcomes.total()} cases:", ", ".join(f"{n} {each}" for each, n in outcomes.items()))
    return int(outcomes["right"] + outcomes["refused"] < outcomes.total())


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
