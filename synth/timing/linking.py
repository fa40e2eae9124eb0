"""Decorators for functions that only compiled code calls, which leave all the work to their caller.

Numba optimises each function together with everything below it, and makes machine code for it. The
simulator's calls go a dozen deep, so that would compile most of it a dozen times.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, cast

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from synth.jit import _NO_WRAPPERS, _OPTIONS


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    @property
    def codegen(self) -> Any:
        # Numba tells each function's machine code where its Python environment is. Here is none.
        return SimpleNamespace(set_env=lambda _name, _environment: None)

    def add_ir_module(self, ir_module: Any) -> None:
        # Left alone, LLVM would merge every unit into one function that is slow to compile.
        for function in ir_module.functions:
            if function.blocks and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(ir_module)

    def _optimize_final_module(self) -> None:
        """The entry point optimises this code after it links it."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _LinkOnlyCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        name = self.state.func_id.func_qualname
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), name)
        return super().define_pipelines()


_SETTINGS = {"pipeline_class": _LinkOnlyCompiler, **_OPTIONS, **_NO_WRAPPERS}


def internal[F: Callable[..., Any]](function: F) -> F:
    # Unless it is told otherwise, a function inherits `forceinline` from its first caller.
    return cast(F, numba.njit(forceinline=False, **_SETTINGS)(function))


def inlined[F: Callable[..., Any]](function: F) -> F:
    return cast(F, numba.njit(forceinline=True, **_SETTINGS)(function))
