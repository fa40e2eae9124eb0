"""Runs built OpenCL hosts on the installed runtime and under `synth`, and compares their results.

python benchmarks/against_pocl.py LIST.toml [NAME...] --csv ROWS.csv [--element float64]

The results are all the buffers that a host reads back. A row's `error` is the worst of them: the
largest difference in a buffer over its largest value. Small integers that differ count as 1.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np
from references import update_csv
from suite import Workload, read_suite

# Some hosts use memory that nothing wrote. With this it holds zeros, as our buffers do.
_ZEROED = {"GLIBC_TUNABLES": "glibc.malloc.perturb=255:glibc.malloc.tcache_count=0"}


def _buffers(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while size := file.read(8):
            yield file.read(int.from_bytes(size, "little"))


def error(ours: bytes, theirs: bytes, element: np.dtype) -> float:
    if ours == theirs:
        return 0
    if len(ours) != len(theirs) or len(ours) % element.itemsize:
        return 1
    mine, right = np.frombuffer(ours, element), np.frombuffer(theirs, element)
    differs = mine.view(f"u{element.itemsize}") != right.view(f"u{element.itemsize}")
    largest = np.abs(right[np.isfinite(right)]).max(initial=0)
    # Small integers, read as floats, are subnormal if positive and NaNs if negative.
    if largest < np.finfo(element).smallest_normal:
        return 1
    worst = np.abs(mine[differs] - right[differs]).max(initial=0) / largest
    return min(float(worst), 1) if np.isfinite(worst) else 1


def _run(
    command: list[str | Path], workload: Workload, library: Path, file: Path
) -> Iterator[bytes]:
    audit = {"LD_AUDIT": library, "READBACK_PROGRAM": workload.input.resolve()}
    subprocess.run(
        [*command, *workload.args],
        cwd=workload.folder,
        env=os.environ | audit | {"READBACK_FILE": file} | _ZEROED,
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        check=True,
    )
    return _buffers(file)


def compare(workload: Workload, element: np.dtype, library: Path) -> dict[str, object]:
    synth = [sys.executable, "-m", "synth.cli", "profile", "-o", library.with_name("profile.json")]
    theirs = _run([workload.input], workload, library, library.with_name("theirs"))
    ours = _run([*synth, workload.input, "--"], workload, library, library.with_name("ours"))
    errors = [error(*pair, element) for pair in zip_longest(ours, theirs, fillvalue=b"")]
    return {
        "element": element.name,
        "buffers": len(errors),
        "identical": errors.count(0),
        "error": f"{max(errors):.1e}" if errors else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("list", type=Path)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--csv", type=Path, required=True, help="where the rows are stored")
    parser.add_argument("--element", choices=["float32", "float64"], default="float32")
    options = parser.parse_args()
    workloads = {each.name: each for each in read_suite(options.list)}
    if unknown := set(options.names) - set(workloads):
        parser.error(f"{options.list} has no {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("readback.c"), Path(folder, "readback.so")
        subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", library], check=True)
        for name in options.names or workloads:
            row = compare(workloads[name], np.dtype(options.element), library)
            update_csv(options.csv, {"workload": name}, row)


if __name__ == "__main__":
    main()
