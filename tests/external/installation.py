"""A stand-in for an installed GPGPU-Sim. Its runtime hands each program to `stand_in.py`."""

import pickle
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from synth.frontend import Toolkit

ROOT = Path(__file__).parents[2]
SMALL_CONFIG = ROOT / "tests/gpus/small.config"

_RUNTIME = """
#include <stdlib.h>
#include <unistd.h>
__attribute__((constructor)) static void take_over(int argc, char **argv) {
  char **command = calloc(argc + 4, sizeof *command);
  command[0] = PYTHON, command[1] = "-m", command[2] = "tests.external.stand_in";
  for (int n = 0; n < argc; n++) command[n + 3] = argv[n];
  setenv("PYTHONPATH", ROOT, 1);
  execv(PYTHON, command);
}
"""


@dataclass(frozen=True)
class Installation:
    root: Path
    cuda: Path

    def play(self, **launches):
        """Sets the launches that are logged for the program of each name."""
        (self.root / "launches.pickle").write_bytes(pickle.dumps(launches))


def install(folder):
    wheel, root, cuda = Toolkit.find(), folder / "gpgpusim", folder / "cuda"
    soname = f"libcudart.so.{wheel.major}"
    library = root / f"lib/gcc-9.9.9/cuda-{wheel.major}000/release"
    config = root / "configs/tested-cfgs/SM75_RTX2060"
    for each in (library, config, cuda / "bin"):
        each.mkdir(parents=True)
    (root / "version").write_text('const char *version = "GPGPU-Sim Simulator Version 4.2.0 ";')
    shutil.copy(SMALL_CONFIG, config / "gpgpusim.config")
    (folder / "runtime.c").write_text(_RUNTIME)
    (folder / "runtime.map").write_text(f"{soname} {{ global: *; }};")
    macros = (f'-DPYTHON="{sys.executable}"', f'-DROOT="{ROOT}"')
    linking = (f"-Wl,-soname,{soname},--version-script=runtime.map", "-o", library / "libcudart.so")
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "runtime.c", *macros, *linking], cwd=folder, check=True
    )
    (cuda / "libcudart.so").symlink_to(wheel.nvcc.parent.parent / "lib" / soname)
    (cuda / "bin/ptxas").symlink_to(wheel.ptxas)
    (cuda / "bin/nvcc").write_text(
        f'#!/bin/sh\nexec "{wheel.nvcc}" -L "{cuda}" -Xlinker -z,lazy "$@"\n'
    )
    (cuda / "bin/nvcc").chmod(0o755)
    return Installation(root, cuda)
