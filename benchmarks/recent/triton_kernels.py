"""Writes the PTX of a matrix multiply and a softmax, for `shrink_recent.py`. It needs no GPU.

python benchmarks/recent/triton_kernels.py FOLDER     # with a Python that has Triton
"""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def matmul(a, b, c, n, tile: tl.constexpr, depth: tl.constexpr):
    rows = tl.program_id(1) * tile + tl.arange(0, tile)[:, None]
    columns = tl.program_id(0) * tile + tl.arange(0, tile)[None, :]
    sums = tl.zeros((tile, tile), tl.float32)
    for start in range(0, n, depth):
        k = start + tl.arange(0, depth)
        left = tl.load(a + rows * n + k[None, :], mask=k[None, :] < n, other=0)
        right = tl.load(b + k[:, None] * n + columns, mask=k[:, None] < n, other=0)
        sums = tl.dot(left, right, sums)
    tl.store(c + rows * n + columns, sums.to(tl.float16))


@triton.jit
def softmax(x, y, n, width: tl.constexpr):
    columns = tl.arange(0, width)
    places = tl.program_id(0) * n + columns
    row = tl.load(x + places, mask=columns < n, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(y + places, powers / tl.sum(powers, 0), mask=columns < n)


def write(folder: Path, kernel: triton.JITFunction, types: list[str], **constants: int) -> None:
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    # As Triton's launcher finds of such arguments. It lets loads be vectors, and asynchronous.
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(types))}
    source = ASTSource(kernel, signature, constants, aligned)
    compiled = triton.compile(source, target=GPUTarget("cuda", 80, 32))
    heading = f"// Triton {triton.__version__}, shared_bytes {compiled.metadata.shared}\n"
    (folder / f"{kernel.__name__}.ptx").write_text(heading + compiled.asm["ptx"])


if __name__ == "__main__":
    (output := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    write(output, matmul, ["*fp16"] * 3 + ["i32"], tile=64, depth=32)
    write(output, softmax, ["*fp32"] * 2 + ["i32"], width=1024)
