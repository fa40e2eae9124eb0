"""Cuts one kernel out of clang's PTX, and makes it one that CUDA could launch."""

import re

from synth.errors import UnsupportedError
from synth.frontend.clang.signatures import Signature, Space
from synth.frontend.clang.stages import RANGE_PARAM

_LOCAL_ARGUMENTS = "__local_arguments"
LOCAL_ALIGNMENT = 128
"""That of the widest type, long16."""

_ENTRY = re.compile(r"^(?:\.\w+ )*\.entry ([\w$]+)\((.*?)\)(.*?^\})", re.MULTILINE | re.DOTALL)
_PROTOTYPE = re.compile(r"^(?:\.\w+ )*\.func\s+(?:\([^)]*\)\s*)?([\w$]+)\s*\([^)]*\)\s*;", re.M)
_VARIABLE = re.compile(
    r"^(?:\.\w+ )*\.(?:const|global|shared) [^=;]* ([\w$]+)[\[\]\d]*( =.*)?;", re.M
)
_POINTER = re.compile(r" \.ptr( \.(global|const|shared|local))?( \.align \d+)?")
_PARAM = re.compile(r"\.param (?:\.align \d+ )?\.[a-z](\d+) [\w$]+(?:\[(\d+)\])?")
_VECTOR_CONVERSION = re.compile(rb"%[-+ #0-9.]*v\d")


def param_sizes(ptx: str) -> dict[str, list[int]]:
    """By kernel, the bytes of each argument."""
    return {
        name: [
            int(bits) // 8 * int(count or 1)
            for bits, count in _PARAM.findall(_POINTER.sub("", params))
        ]
        for name, params, _ in _ENTRY.findall(ptx)
    }


def lower(ptx: str, signature: Signature) -> str:
    """A module of this kernel alone, so that what another kernel needs cannot stop it."""
    text = _ENTRY.sub(lambda each: _entry(each, signature), ptx)
    text = re.sub(r"^(\.target \w+).*", r"\1", text, flags=re.MULTILINE)
    # clang puts the labels of its line table anywhere, even inside a call.
    text = re.sub(r"^\$L__(tmp|func_begin|func_end)\d+:$", "", text, flags=re.MULTILINE)
    for declarations in (_PROTOTYPE, _VARIABLE):
        text = _without_unused(declarations, text)
    if any(each[1] == "printf" for each in _PROTOTYPE.finditer(text)):
        _refuse_vector_printing(text, signature.name)
        text = re.sub(r"(?<![\w$])printf(?=\s*[(,])", "vprintf", text)
    text = _PROTOTYPE.sub(lambda each: ".extern " + each[0].removeprefix(".extern "), text)
    # CUDA has no constant pointer to a buffer, and a table's address may share its register.
    if any(each.space == Space.CONSTANT for each in signature.arguments):
        text = re.sub(r"\.const\b", ".global", text.replace("ld.const.", "ld.global.nc."))
    return text


def renamed(ptx: str, name: str, new_name: str) -> str:
    return ptx.replace(f".entry {name}(", f".entry {new_name}(", 1)


def _entry(entry: re.Match[str], signature: Signature) -> str:
    name, params, body = entry.groups()
    if name != signature.name:
        return ""
    declared = [each.strip() for each in _POINTER.sub("", params).split(",") if each.strip()]
    if RANGE_PARAM in body:
        declared.append(f".param .align 4 .b8 {RANGE_PARAM}[16]")
    local = [str(n) for n, each in enumerate(signature.arguments) if each.space == Space.LOCAL]
    array = ""
    if local:
        # Such an argument is an offset into the launch's dynamic shared memory.
        array = f".extern .shared .align {LOCAL_ALIGNMENT} .b8 {_LOCAL_ARGUMENTS}[];\n"
        body = re.sub(
            rf"ld\.param\.[a-z](\d+)\s+(%\w+), \[{re.escape(name)}_param_(?:{'|'.join(local)})\];",
            rf"\g<0> {{ .reg .b\1 %base; mov.u\1 %base, {_LOCAL_ARGUMENTS}; "
            r"add.s\1 \2, \2, %base; }",
            body,
        )
    return f"{array}.visible .entry {name}({', '.join(declared)}){body}"


def _without_unused(declarations: re.Pattern[str], text: str) -> str:
    def kept(declaration: re.Match[str]) -> str:
        uses = re.findall(rf"{re.escape(declaration[1])}(?![\w$])", text)
        return declaration[0] if len(uses) > 1 else ""

    return declarations.sub(kept, text)


def _refuse_vector_printing(text: str, kernel: str) -> None:
    for name, initializer in _VARIABLE.findall(text):
        if "_str" in name:
            string = bytes(int(each) % 256 for each in re.findall(r"\d+", initializer))
            if _VECTOR_CONVERSION.search(string.replace(b"%%", b"")):
                raise UnsupportedError(f"kernel {kernel}: printf of a vector (%v) is not supported")
