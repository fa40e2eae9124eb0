"""Writes the seeded input files that the references' public programs read.

python benchmarks/make_inputs.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np

_PLATES = {"256": 256**2, "1024": 1024**2, "128x8": 128**2 * 8}
_VERTICES = 49_152


def write_graph(path: Path, rng: np.random.Generator) -> None:
    """Each vertex has two to four undirected edges of its own, to any others."""
    tails = np.repeat(np.arange(_VERTICES), rng.integers(2, 5, _VERTICES))
    heads = rng.integers(0, _VERTICES, tails.size)
    tails, heads = np.concatenate([tails, heads]), np.concatenate([heads, tails])
    degrees = np.bincount(tails, minlength=_VERTICES)
    with path.open("w") as file:
        file.write(f"{_VERTICES}\n")
        np.savetxt(file, np.column_stack([degrees.cumsum() - degrees, degrees]), "%d")
        file.write(f"\n0\n\n{tails.size}\n")
        np.savetxt(file, heads[tails.argsort(kind="stable")], "%d 1")


def main() -> None:
    data, rng = Path(sys.argv[1], "data"), np.random.default_rng(1)
    data.mkdir(parents=True, exist_ok=True)
    write_graph(data / f"graph_{_VERTICES}.txt", rng)
    for name, cells in _PLATES.items():
        np.savetxt(data / f"temp_{name}", rng.uniform(320, 345, cells), "%.6f")
        np.savetxt(data / f"power_{name}", rng.uniform(0, 0.001, cells), "%.6f")


if __name__ == "__main__":
    main()
