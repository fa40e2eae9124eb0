"""NVIDIA's libraries other than the runtime, and what becomes of calls to them."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Library:
    title: str
    stem: str
    """A pattern for its name as `-l` takes it."""
    functions: str
    """A pattern for the start of its functions' names."""
    refusal: str | None
    """Why we cannot run it, or None if its calls may do nothing."""


_ONLY_SASS = "holds only SASS, and kernels are run from their PTX"

LIBRARIES = (
    Library("cuBLAS", r"cublas\w*", "cublas", _ONLY_SASS),
    Library("cuDNN", r"cudnn\w*", "cudnn", _ONLY_SASS),
    Library("cuFFT", r"cufft\w*", "cufft", _ONLY_SASS),
    Library("cuRAND", r"curand\w*", "curand", _ONLY_SASS),
    Library("cuSOLVER", r"cusolver\w*", "cusolver", _ONLY_SASS),
    Library("cuSPARSE", r"cusparse\w*", "cusparse", _ONLY_SASS),
    Library("cuTENSOR", r"cutensor\w*", "cutensor", _ONLY_SASS),
    Library("NCCL", r"nccl\w*", "nccl", _ONLY_SASS),
    Library("NPP", r"npp\w+", "npp", _ONLY_SASS),
    Library("the CUDA driver API", "cuda", "cu[A-Z]", "is not captured; the runtime API is"),
    Library("NVTX", "nvToolsExt", "nvtx", None),
)


def library_named(stem: str) -> Library | None:
    return next((each for each in LIBRARIES if re.fullmatch(each.stem, stem)), None)


def library_of(function: str) -> Library | None:
    return next((each for each in LIBRARIES if re.match(each.functions, function)), None)
