"""Finds a CUDA toolkit: NVIDIA's wheels, or the user's own nvcc."""

import functools
import importlib.metadata
import re
from dataclasses import dataclass
from pathlib import Path

from synth.errors import ToolError
from synth.frontend.tools import tool_output

OLDEST_CUDA = 11
NEWEST_CUDA = 13


@functools.cache
def wheel_tool(distribution: str, name: str) -> Path:
    """A program from one of NVIDIA's wheels, which put nothing on the PATH."""
    try:
        files = importlib.metadata.files(distribution) or []
    except importlib.metadata.PackageNotFoundError:
        files = []
    for file in files:
        if file.parts[-2:] == ("bin", name):
            return Path(file.locate())
    raise ToolError(f"{name} is missing: run `pip install {distribution}`")


def cuobjdump() -> Path:
    """Always the wheel's: it reads every release's programs, and many toolkits lack their own."""
    return wheel_tool("nvidia-cuda-cuobjdump", "cuobjdump")


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path
    version: str
    targets: tuple[int, ...]
    """The compute capabilities that it builds for, such as 75, in rising order."""

    @staticmethod
    def find(nvcc: Path | None = None) -> Toolkit:
        """The toolkit of this nvcc, or of the wheels. The PATH is never searched."""
        # nvcc looks for its parts beside the name that it was run by, so links are resolved.
        return _inspect((nvcc or wheel_tool("nvidia-cuda-nvcc", "nvcc")).resolve())

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    @property
    def name(self) -> str:
        return f"nvcc {self.version}"

    @property
    def ptxas(self) -> Path:
        return self.nvcc.with_name("ptxas")

    def target_for(self, capability: int) -> int:
        """The newest target that a GPU of this capability runs, or else the oldest there is."""
        return max((each for each in self.targets if each <= capability), default=self.targets[0])


@functools.cache
def _inspect(nvcc: Path) -> Toolkit:
    release = re.search(r"release [\d.]+, V((\d+)[\d.]+)", tool_output([nvcc, "--version"]))
    if release is None:
        raise ToolError(f"{nvcc} is not nvcc: its --version names no CUDA release")
    if not OLDEST_CUDA <= int(release[2]) <= NEWEST_CUDA:
        raise ToolError(
            f"{nvcc} is from CUDA {release[1]}; CUDA {OLDEST_CUDA} to {NEWEST_CUDA} are supported"
        )
    # The help text, because nvcc 11.0 has no --list-gpu-arch.
    targets = re.findall(r"'compute_(\d+)'", tool_output([nvcc, "--help"]))
    return Toolkit(nvcc, release[1], tuple(sorted({int(each) for each in targets})))
