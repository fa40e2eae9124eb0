"""Our headers for what a toolkit lacks, and a folder that passes for a whole toolkit."""

import re
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

from synth.frontend.artifacts import cached_folder
from synth.frontend.cudart.modules import TEXTURE_REFERENCE_BYTES, TEXTURE_SPACE
from synth.frontend.cudart.properties import DROPPED_PROPERTIES, LAST_PROPERTY_13
from synth.frontend.toolkit import Toolkit
from synth.rendering import render

# The ways into cudaDeviceProp's definition. nvcc's generated host code takes the last.
_ENTRY_HEADERS = ("cuda_runtime.h", "cuda_runtime_api.h", "driver_types.h", "crt/host_runtime.h")

_RENAMED_FUNCTIONS = {
    "cudaThreadSynchronize": "cudaDeviceSynchronize",
    "cudaThreadExit": "cudaDeviceReset",
    "cudaThreadGetLimit": "cudaDeviceGetLimit",
    "cudaThreadSetLimit": "cudaDeviceSetLimit",
    "cudaThreadGetCacheConfig": "cudaDeviceGetCacheConfig",
    "cudaThreadSetCacheConfig": "cudaDeviceSetCacheConfig",
}

_LACKS_TEXTURES = re.compile(r'error: (texture is not a template|identifier "textureReference")')


def header_flags(toolkit: Toolkit) -> list[str]:
    """Our headers for what the toolkit lacks come last, and those that wrap its own come first."""
    flags = ["-Xcompiler", f'-idirafter"{cached_folder("headers", _absent_headers())}"']
    # Thrust and CUB would take our few markers for the whole of NVTX.
    flags.append("-DCCCL_DISABLE_NVTX")
    wrappers = _wrappers(toolkit, str)
    return ["-I", str(cached_folder("headers", wrappers)), *flags] if wrappers else flags


def texture_flags(messages: str) -> list[str]:
    """What a build that failed with these messages needs, if it wanted texture references.

    They come only on demand, because newer programs are free to use the name `texture`.
    """
    if not _LACKS_TEXTURES.search(messages):
        return []
    header = render(
        "runtime/textures.h.j2",
        reference_bytes=TEXTURE_REFERENCE_BYTES,
        texture_space=TEXTURE_SPACE,
    )
    return ["-include", str(cached_folder("headers", {"textures.h": header}) / "textures.h")]


def cuda_home(toolkit: Toolkit, capability: tuple[int, int]) -> Path:
    """For builds that want a toolkit's folder: its nvcc is `synth cc`, and gcc can use the rest."""
    root = toolkit.nvcc.parent.parent
    command = [sys.executable, "-m", "synth.cli", "cc", "--nvcc", str(toolkit.nvcc)]
    command += ["--set", f"compute_capability={list(capability)}"]
    headers = _absent_headers() | _wrappers(toolkit, lambda name: root / "include" / name)
    files = {f"include/{name}": text for name, text in headers.items() if "crt/" not in name}
    files["bin/nvcc"] = render("runtime/nvcc.sh.j2", command=shlex.join(command))
    # An empty linker script: old Makefiles name the driver whether or not they call it.
    files["lib64/libcuda.so"] = "/* */\n"
    if runtime := min(root.glob("lib*/libcudart.so*"), default=None):
        files["lib64/libcudart.so"] = render("runtime/libcudart.ld.j2", runtime=runtime)

    def link(folder: Path) -> None:
        (folder / "bin" / "nvcc").chmod(0o755)
        (folder / "lib").symlink_to("lib64")
        for header in root.glob("include/*"):
            if not (folder / "include" / header.name).exists():
                (folder / "include" / header.name).symlink_to(header)

    return cached_folder("home", files, link)


def _absent_headers() -> dict[str, str]:
    markers = render("runtime/nvToolsExt.h.j2")
    return {
        "cuda_profiler_api.h": render("runtime/cuda_profiler_api.h.j2"),
        "nvToolsExt.h": markers,
        "nvtx3/nvToolsExt.h": markers,
    }


def _wrappers(toolkit: Toolkit, original: Callable[[str], object]) -> dict[str, str]:
    return {
        name: render(
            "runtime/legacy.h.j2",
            header=original(name),
            last_property=LAST_PROPERTY_13,
            dropped_properties=DROPPED_PROPERTIES,
            renamed=_RENAMED_FUNCTIONS,
        )
        for name in _ENTRY_HEADERS
        if toolkit.major >= 13
    }
