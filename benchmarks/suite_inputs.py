"""Writes the seeded inputs that the lists in `suites/` name, in place of the suites' data sets.

python benchmarks/suite_inputs.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from make_inputs import write_graph

_RNG = np.random.default_rng(1)


def write_binary(path: Path, *arrays: np.ndarray) -> None:
    path.write_bytes(b"".join(each.tobytes() for each in arrays))


def floats(*shape: int) -> np.ndarray:
    return _RNG.uniform(-1, 1, shape).astype("<f4")


def write_mesh(path: Path, side: int = 8) -> None:
    """A channel of square cells, each with its area and four neighbours, between far fields."""
    with path.open("w") as file:
        print(3 * side * side, file=file)
        for x, y in np.ndindex(3 * side, side):
            faces = []
            for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                # Cells count from 1. A wall is 0, and the far field is -1.
                other = (x + dx) * side + y + dy + 1 if 0 <= y + dy < side else 0
                faces += [other if 0 <= x + dx < 3 * side else -1, dx, dy, 0]
            print(1, *faces, file=file)


def write_reads(reference: Path, queries: Path, bases: int = 100_000, reads: int = 8192) -> None:
    """A random genome, and reads of 100 bases from it with 2% drawn again."""
    letters = np.frombuffer(b"ACGT", np.uint8)
    genome = _RNG.choice(letters, bases)
    reference.write_bytes(b">genome\n" + b"\n".join(map(bytes, genome.reshape(-1, 50))) + b"\n")
    with queries.open("wb") as file:
        for index, start in enumerate(_RNG.integers(0, bases - 100, reads)):
            noise = _RNG.choice(letters, 100)
            read = np.where(_RNG.random(100) < 0.02, noise, genome[start : start + 100])
            file.write(b">read%d\n%s\n" % (index, bytes(read)))


def write_rodinia(data: Path) -> None:
    write_graph(data / "graph.txt", _RNG)
    for name, cells in {"512": 512**2, "128x8": 128**2 * 8}.items():
        np.savetxt(data / f"temp_{name}", _RNG.uniform(320, 345, cells), "%.6f")
        np.savetxt(data / f"power_{name}", _RNG.uniform(0, 0.001, cells), "%.6f")
    write_mesh(data / "mesh.txt")
    write_reads(data / "genome.fna", data / "reads.fna")
    write_binary(data / "symbols.bin", _RNG.geometric(0.5, 2**18).astype(np.uint8))
    np.savetxt(data / "keys.txt", _RNG.random(2**17), "%.6f")
    # Without clusters to find, k-means takes hundreds of rounds.
    index = np.arange(32_768)
    points = _RNG.random((index.size, 34)) + index[:, None] % 5
    np.savetxt(data / "points.txt", np.column_stack([index, points]), "%.4g")


def write_samples(path: Path, count: int = 16_384, side: int = 32) -> None:
    """Points of k-space, and the parameters that grid them."""
    sides = f"{side} {side} {side}"
    settings = {
        "aquisition.numsamples": count,
        "aquisition.kmax": "1 1 1",
        "aquisition.matrixSize": sides,
        "reconstruction.matrixSize": sides,
        "gridding.matrixSize": sides,
        "gridding.oversampling": 5,
        "kernel.width": 5,
        "kernel.useLUT": 1,
    }
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    write_binary(path.with_name(f"{path.name}.data"), floats(count, 6))


def write_sparse(path: Path, rows: int = 8192) -> None:
    """The lower half of a symmetric matrix: its diagonal, and an eighth of a band of 64."""
    row, offset = np.nonzero(_RNG.random((rows, 64)) < [1] + [1 / 8] * 63)
    entries = np.column_stack([row + 1, row + 1 - offset, floats(row.size)])[offset <= row]
    header = f"%%MatrixMarket matrix coordinate real symmetric\n{rows} {rows} {len(entries)}"
    np.savetxt(path, entries, "%d %d %.4f", header=header, comments="")


def write_parboil(data: Path) -> None:
    atoms = np.column_stack([_RNG.uniform(0, 20, (400, 3)), floats(400)])
    np.savetxt(data / "atoms.pqr", atoms, "ATOM  1 C RES 1 %.3f %.3f %.3f %.3f")
    pixels = _RNG.normal(2**19, 2**14, 996 * 1040).astype("<u4")
    write_binary(data / "pixels.bin", np.array([996, 1040, 256, 4096], "<u4"), pixels)
    write_samples(data / "samples.uks")
    write_binary(data / "scan.bin", np.array([512, 16_384], "<i4"), floats(5 * 512 + 3 * 16_384))
    for name in ("reference", "frame"):
        frame = _RNG.integers(0, 256, (144, 176)).astype("<u2")
        write_binary(data / f"{name}.bin", np.array([176, 144], "<u2"), frame)
    np.savetxt(data / "matrix.txt", floats(384**2), "%.4f", header="384 384", comments="")
    write_binary(data / "floats.bin", floats(2**19))
    for index in range(9):
        np.savetxt(data / f"sky_{index}.txt", _RNG.uniform(0, 60, (256, 2)), "%.6f")
    write_sparse(data / "sparse.mtx")


def main() -> None:
    data = Path(sys.argv[1])
    data.mkdir(parents=True, exist_ok=True)
    write_rodinia(data)
    write_parboil(data)


if __name__ == "__main__":
    main()
