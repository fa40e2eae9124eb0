"""OpenCL's build options, as clang's."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from synth.errors import CompileError

_PASSED = re.compile(
    r"-[DUI].+|-w|-W(?![alp],)[\w=+-]+|-cl-std=CL\d\.\d|-cl-(single-precision-constant"
    r"|denorms-are-zero|fp32-correctly-rounded-divide-sqrt|mad-enable|no-signed-zeros"
    r"|unsafe-math-optimizations|finite-math-only|fast-relaxed-math|uniform-work-group-size)",
    re.DOTALL,
)
# Kernels are always optimised, since their calls must be inlined.
_IGNORED = re.compile(
    r"-g|-O\d|-cl-(opt-disable|kernel-arg-info|strict-aliasing|no-signed-zeroes|nv-.*)"
    r"|-create-library|-enable-link-options"
)
_REGISTERS = re.compile(r"-cl-nv-maxrregcount=(\d{1,3})")


@dataclass(frozen=True)
class BuildOptions:
    flags: tuple[str, ...] = ()
    max_registers: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        # A single quote is part of its word, as in -DCLASS='S'.
        lexer = shlex.shlex(text, posix=True)
        lexer.whitespace_split, lexer.commenters, lexer.quotes = True, "", '"'
        try:
            return cls.of(list(lexer))
        except ValueError as error:
            raise CompileError(f"cannot read the build options `{text}`: {error}") from None

    @classmethod
    def of(cls, words: Sequence[str]) -> Self:
        flags, max_registers, remaining = [], None, iter(words)
        for word in remaining:
            if word in ("-D", "-U", "-I"):
                word += next(remaining, "")
            if limit := _REGISTERS.fullmatch(word):
                max_registers = int(limit[1])
            elif _PASSED.fullmatch(word):
                flags.append(word)
            elif not _IGNORED.fullmatch(word):
                raise CompileError(f"`{word}` is not a build option of OpenCL")
        return cls(tuple(flags), max_registers)
