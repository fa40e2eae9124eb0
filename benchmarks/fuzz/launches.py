"""Launch files, and the `.npy` files that they name, through `profile`."""

import io
import os
from pathlib import Path
from random import Random
from unittest import mock

import numpy as np

import synth
from benchmarks.fuzz.cases import Fuzzer, allowance
from benchmarks.fuzz.mutation import mutated_text, mutated_toml, toml_text
from benchmarks.fuzz.samples import GPU, PTX
from synth.frontend.bare import file

_SINGLE = {"source": "sample.ptx", "kernel": "gather", "grid": 2, "block": [32, 1], "repeat": 2}
_SINGLE["args"] = [{"type": "uint32", "count": 1024, "fill": "random", "low": 1, "high": 99}, 3]
_SEVERAL = {
    **{"source": "sample.ptx", "grid": [1, 2, 1], "block": 32, "shared_bytes": 16},
    "flags": ["-maxrregcount=32"],
    "buffers": {
        "a": {"file": "a.npy", "save": "saved.npy"},
        "b": {"file": "b.bin", "type": "int"},
        "c": {"type": "float", "count": 1024, "fill": "random", "high": 2.5, "seed": 1},
        "d": {"type": "uint8", "count": 9, "fill": "range", "save": "saved.bin"},
    },
    "launches": [
        {"kernel": "gather", "args": ["a", {"type": "uint32", "value": 2}]},
        {
            "kernel": "calls",
            "args": [["b"], [{"type": "uint16", "value": [2, 0]}]],
            "symbols": {"weights": {"type": "float32", "values": [1, 2.5]}},
        },
    ],
}
_WORDS = ("a", "c", "d", "range", "random", "float16", "bool", "double", "int64", "local_bytes")
_WORDS += ("value", "values", "a.npy", "b.bin", "launch.toml", "calls", "second", "'<U3'", "'O'")
_SMALL_HOST_BYTES = 1 << 28


class Cases(Fuzzer):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        np.save(saved := io.BytesIO(), np.arange(1024, dtype=np.uint32) % 200)
        self.array = saved.getvalue()
        self.write("sample.ptx", PTX)

    def run(self, random: Random) -> None:
        text, array = mutated_toml(random, random.choice((_SINGLE, _SEVERAL)), _WORDS), self.array
        if random.random() < 0.1:
            header, rest = array[10:128].decode(), array[128:]
            header = mutated_text(random, header, _WORDS).encode(errors="replace")[:60_000]
            text = toml_text(_SEVERAL)
            array = array[:8] + len(header).to_bytes(2, "little") + header + rest
        self.write("a.npy", array)
        self.write("b.bin", bytes(4096))
        with (
            mock.patch.object(file, "host_bytes", lambda: _SMALL_HOST_BYTES),
            Path(os.devnull).open("w") as nowhere,
        ):
            path = self.write("launch.toml", text)
            synth.profile_program(path, gpu=GPU, stdout=nowhere, on_progress=allowance(8))
