"""Compiles a function only as far as IR, and leaves the rest of the work to its caller.

Numba optimises each function together with everything below it, and makes machine code for it. Our
calls go a dozen deep, so that would compile most of them a dozen times. This reaches into Numba's
internals, which is why `pyproject.toml` holds Numba to one release series.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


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


class LinkOnlyCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        name = self.state.func_id.func_qualname
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), name)
        return super().define_pipelines()
