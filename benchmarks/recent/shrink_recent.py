"""Checks the results of Thrust's, tensor-core and Triton's kernels, and shrinks each.

    python benchmarks/recent/shrink_recent.py --triton FOLDER --csv results.csv

`triton_kernels.py` writes that folder.
"""

import argparse
import csv
import functools
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import synth
from synth.workflow.results import Scored

type Shrink = Callable[..., Scored]


def program(name: str, mode: str) -> Callable[[Shrink, Path, int], Scored]:
    """One that checks itself, and whose failure ends the capture."""
    return lambda shrink, _, size: shrink(Path(__file__).with_name(name), args=[str(size), mode])


def _launch(path: Path, grid: int | tuple[int, int], *args: object) -> synth.KernelLaunch:
    shared_bytes = int(re.findall(r"shared_bytes (\d+)", path.read_text())[0])
    return synth.KernelLaunch(path, path.stem, grid=grid, args=args, shared_bytes=shared_bytes)


def triton_matmul(shrink: Shrink, triton: Path, n: int) -> Scored:
    a, b = np.random.default_rng(0).standard_normal((2, n, n)).astype(np.float16)
    c = np.zeros_like(a)
    scored = shrink(_launch(triton / "matmul.ptx", (n // 64, n // 64), a, b, c, n))
    np.testing.assert_allclose(c, a.astype(float) @ b.astype(float), rtol=1e-3, atol=1e-3)
    return scored


def triton_softmax(shrink: Shrink, triton: Path, rows: int, n: int = 992) -> Scored:
    x = np.random.default_rng(0).standard_normal((rows, n), np.float32)
    y, powers = np.zeros_like(x), np.exp(x.astype(float))
    scored = shrink(_launch(triton / "softmax.ptx", rows, x, y, n))
    np.testing.assert_allclose(y, powers / powers.sum(axis=1, keepdims=True), rtol=1e-5)
    return scored


CASES = {
    "thrust_sort": (program("thrust_sort_scan.cu", "sort"), 1_000_000),
    "thrust_scan": (program("thrust_sort_scan.cu", "scan"), 6_000_000),
    "wmma_matmul": (program("tensor_matmul.cu", "wmma"), 2048),
    "mma_matmul": (program("tensor_matmul.cu", "mma"), 2048),
    "triton_matmul": (triton_matmul, 2048),
    "triton_softmax": (triton_softmax, 32_768),
}
"""Each with its default size."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triton", type=Path, required=True)
    parser.add_argument("--csv", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--targets", nargs="+", choices=["stock", "native"], default=["stock"])
    parser.add_argument("--size", type=int, help="in place of each one's default")
    parser.add_argument("--proxies", type=Path, help="a folder in which to keep them")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, options.csv.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for name, target in ((name, each) for name in options.only for each in options.targets):
            folder = (options.proxies or Path(scratch)) / f"{name}_{target}"
            shrink = functools.partial(synth.shrink, output=folder, gpu="rtx3070", target=target)
            case, size = CASES[name][0], options.size or CASES[name][1]
            scored = case(shrink, options.triton, size)
            row = {
                "program": name,
                "size": size,
                "target": target,
                "thread_instructions": scored.original.thread_instructions,
                "ipc_error": round(scored.ipc_error, 4),
                "cut_error": round(scored.manifest.cut_error, 4),
                "instruction_reduction": round(scored.instruction_reduction, 1),
                "met": scored.met,
            }
            writer.writerows([row.values()] if file.tell() else [row, row.values()])
            file.flush()
            print(*row.values(), flush=True)


if __name__ == "__main__":
    main()
