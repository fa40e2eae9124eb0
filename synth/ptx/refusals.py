"""The features that we do not run, by the names that their users know."""

import re

_TEXTURES = "textures and surfaces are not supported"
_CLUSTERS = "clusters of thread blocks are not supported"
_MNEMONICS = {
    r"(tex|tld4|txq|suld|sust|sured|suq)\b": _TEXTURES,
    r"cp\.(reduce\.)?async\.bulk|tensormap|st\.bulk|mbarrier.*_tx\b": (
        "Hopper's bulk copies (the tensor memory accelerator) are not supported"
    ),
    r"wgmma|setmaxnreg": "Hopper's warpgroup instructions (wgmma) are not supported",
    r"tcgen05": "Blackwell's tensor memory (tcgen05) is not supported",
    r"mma.*\.sp\b": "sparse tensor-core products (mma.sp) are not supported",
    r"barrier\.cluster|mapa|getctarank|clusterlaunch|(st|red)\.async|.*::cluster": _CLUSTERS,
    r"multimem": "memory that several GPUs share (multimem) is not supported",
}
_REFUSED = re.compile("|".join(_MNEMONICS))
_FUNCTIONS = {
    r"malloc|free|__nv_aligned_device_malloc.*": "device malloc and free are not supported",
    r"(__)?cuda(CDP\d)?(GetParameterBuffer|LaunchDevice).*": (
        "dynamic parallelism (a launch from a kernel) is not supported"
    ),
    r"(__)?cuda[A-Z].*": "the device runtime of dynamic parallelism is not supported",
}


def refused_opcode(mnemonic: str) -> str | None:
    if not _REFUSED.match(mnemonic):
        return None
    return next(why for pattern, why in _MNEMONICS.items() if re.match(pattern, mnemonic))


def refused_register(name: str) -> str | None:
    return _CLUSTERS if name.startswith("%") and "cluster" in name else None


def refused_call(function: str) -> str | None:
    return next((why for name, why in _FUNCTIONS.items() if re.fullmatch(name, function)), None)
