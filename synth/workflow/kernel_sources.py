"""Builds the `.cu`, `.cl` or `.ptx` file of a kernel that has no host, and finds the kernel."""

import contextlib
import itertools
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from synth.emulator.device import Launch, LoadedModule
from synth.errors import CaptureError, CompileError, LaunchError
from synth.frontend import Toolkit, cc, clang, kernel_registers
from synth.frontend.bare.arguments import Parameter
from synth.frontend.bare.description import KernelLaunch
from synth.frontend.bare.elements import scalar_type
from synth.frontend.clang.kernels import padded, parameter_block
from synth.frontend.recording import Recorder
from synth.leftovers import scratch_folder
from synth.ptx.kernel import Kernel
from synth.ptx.syntax import Variable
from synth.rendering import render
from synth.workflow.kernel_names import is_named, signature, source_name

type _Build = tuple[Path, tuple[str, ...]]
"""A source and its flags."""

_INSTANCE = "synth_instance_"
_TWIN = "synth_twin"
_TEMPLATE = re.compile(r"[\w:]+<[\w:<>,*+\-(). ]*>")


@dataclass(frozen=True)
class ReadyKernel:
    name: str
    compiler: str
    parameters: list[Parameter]
    required_block: tuple[int, ...] | None
    module: LoadedModule
    launch: Callable[[list[bytes], tuple[int, ...]], None]
    """Takes the parameters and the block."""
    optional: int = 0
    """How many of the last parameters may be left out."""


class Sources:
    """Builds and loads each file once, so that its kernels share its variables."""

    def __init__(
        self,
        launches: Sequence[KernelLaunch],
        flags: Sequence[str],
        device: Recorder,
        toolkit: Toolkit,
    ) -> None:
        self._flags, self._device, self._toolkit = flags, device, toolkit
        named = (each for each in launches if _TEMPLATE.fullmatch(each.kernel or ""))
        self._templates = list(dict.fromkeys((self._build(each), each.kernel) for each in named))
        self._loader = clang.Loader(device, toolkit)
        self._modules: dict[_Build, tuple[LoadedModule, dict[str | None, str]]] = {}
        self._executables: dict[_Build, clang.Executable] = {}
        self._types: dict[tuple[_Build, str], list[str]] = {}

    def ready(self, launch: KernelLaunch) -> ReadyKernel:
        path, _ = build = self._build(launch)
        return (self._opencl if path.suffix == ".cl" else self._cuda)(launch, build)

    def _build(self, launch: KernelLaunch) -> _Build:
        return Path(launch.source), tuple(map(str, (*launch.flags, *self._flags)))

    def _opencl(self, launch: KernelLaunch, build: _Build) -> ReadyKernel:
        (path, flags), compiler = build, clang.Clang.find()
        if launch.shared_bytes:
            raise LaunchError("an OpenCL kernel gets its local memory from its arguments")
        if build not in self._executables:
            options = clang.BuildOptions.of([f"-I{path.parent}", *flags])
            ir, _ = clang.compile_source(compiler, _read(path), path.name, options, Path())
            self._executables[build] = clang.Executable(compiler, ir, options.max_registers)
        executable = self._executables[build]
        name = _chosen(executable.signatures, launch)
        kernel = self._loader.load(executable, name)
        parameters = [
            _typed(size, each.base_type, each.space == clang.Space.LOCAL)
            for size, each in zip(
                executable.param_sizes[name], kernel.signature.arguments, strict=True
            )
        ]

        def start(values: list[bytes], block: tuple[int, ...]) -> None:
            grid = launch.grid_shape
            size = [x * y for x, y in zip(padded(grid, 1), padded(block, 1), strict=True)]
            dimensions = max(len(grid), 1 if launch.block is None else len(block))
            dimensions = max(n for n in (1, 2, 3) if n <= dimensions or size[n - 1] > 1)
            kernel.launch(values, clang.NdRange(tuple(size[:dimensions]), block))

        required, module = kernel.signature.required_block, kernel.program.module
        return ReadyKernel(name, compiler.name, parameters, required, module, start)

    def _cuda(self, launch: KernelLaunch, build: _Build) -> ReadyKernel:
        path, flags = build
        if build not in self._modules:
            text, instances = self._ptx(build)
            self._modules[build] = self._device.load(text), instances
        module, instances = self._modules[build]
        symbol = instances.get(launch.kernel) or _chosen(module.kernel_names, launch)
        if (build, symbol) not in self._types:
            self._types[build, symbol] = _parameter_types(self._typed_symbol(build, symbol))
        program, types = module.program(symbol), self._types[build, symbol]
        code = program.kernel
        parameters = [
            _typed(each.size, types[index], is_float=_is_float(code, each))
            if len(types) == len(code.params)
            else Parameter(each.size, _is_float(code, each))
            for index, each in enumerate(code.params)
        ]
        limit = re.search(r"-maxrregcount[= ](\d{1,4})", " ".join(flags))
        registers = kernel_registers(module.text, symbol, self._toolkit, limit and int(limit[1]))

        def start(values: list[bytes], block: tuple[int, ...]) -> None:
            shape = padded(launch.grid_shape, 1), padded(block, 1)
            params = parameter_block(code, values)
            self._device.launch(Launch(program, *shape, params, registers, launch.shared_bytes))

        compiler = self._toolkit.name if path.suffix == ".cu" else f"the PTX of {path.name}"
        required = _required_block(module.text, symbol)
        unread = _unread_pointers(code) if path.suffix == ".ptx" else 0
        name = source_name(symbol)
        return ReadyKernel(name, compiler, parameters, required, module, start, unread)

    def _ptx(self, build: _Build) -> tuple[str, dict[str | None, str]]:
        """The module, and the mangled name of each template's instance that was asked for."""
        path, flags = build
        text = _read(path).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        if path.suffix == ".ptx":
            if unused := [each for each in flags if not re.search(r"maxrregcount|^\d+$", each)]:
                raise CaptureError(f"{path} is already compiled, so it takes no {unused[0]}")
            return text.rstrip("\0"), {}
        return self._compiled(build, [name for each, name in self._templates if each == build])

    def _typed_symbol(self, build: _Build, symbol: str) -> str:
        """An `extern "C"` name holds no types, so a mangled one with its parameters is built."""
        if build[0].suffix == ".cu" and signature(symbol) == symbol:
            # That fails only if a namespace hides the kernel, and then its PTX must do.
            with contextlib.suppress(CompileError):
                twin = f"{_TWIN}<decltype({symbol})>"
                return self._compiled(build, [twin])[1][twin]
        return symbol

    def _compiled(
        self, build: _Build, templates: list[str | None]
    ) -> tuple[str, dict[str | None, str]]:
        path, flags = build
        with scratch_folder() as scratch:
            output, files = scratch / "module.ptx", [str(path.absolute())]
            if templates:
                wrapper = scratch / "instances.cu"
                values = {"kernels": templates, "prefix": _INSTANCE, "twin": _TWIN}
                wrapper.write_text(render("runtime/instances.cu.j2", **values))
                files = ["-include", *files, str(wrapper)]
            cc(["-ptx", *files, *flags, "-o", str(output)], self._toolkit, self._device.gpu)
            if not output.exists():
                raise CaptureError(f"with these flags, no PTX was built: {' '.join(flags)}")
            text = output.read_text(errors="replace")
        pointer = re.compile(rf"^.* {_INSTANCE}(\d+) = ([\w$]+);$", re.MULTILINE)
        return pointer.sub("", text), {templates[int(n)]: each for n, each in pointer.findall(text)}


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise CaptureError(f"cannot read {path}: {error.strerror}") from None


def _chosen(symbols: Collection[str], launch: KernelLaunch) -> str:
    name = launch.kernel
    matches = [each for each in symbols if not name or is_named(each, name)]
    short = re.compile(rf"([^<]*::)?{re.escape(name or '')}(<.*)?")
    matches = matches or [each for each in symbols if short.fullmatch(source_name(each))]
    if len(matches) == 1:
        return matches[0]
    if matches:
        listed = ", ".join(matches if name else map(source_name, matches))
        raise LaunchError(f"{launch.source} has several kernels; name one of {listed}")
    listed = ", ".join(map(source_name, symbols)) or "none"
    hint = "; a template needs its arguments, as in `reduce<256>`"
    raise LaunchError(
        f"{launch.source} has no kernel{f' named `{name}`' if name else ''}: it has {listed}"
        + (hint if Path(launch.source).suffix == ".cu" else "")
    )


def _parameter_types(symbol: str) -> list[str]:
    listed = re.search(r"\(([^()]*)\)(>\(\))?$", signature(symbol))
    return re.split(r", (?![^<]*>)", listed[1]) if listed and listed[1] else []


def _typed(size: int, name: str, is_local: bool = False, is_float: bool | None = None) -> Parameter:
    element = scalar_type(name)
    return Parameter(size, is_float if element is None else element.kind == "f", name, is_local)


def _is_float(kernel: Kernel, param: Variable) -> bool | None:
    """Newer compilers declare a parameter by its bits alone, and then only its uses tell."""
    if param.element[0] != "b":
        return param.element[0] == "f"
    loads = (at for at in kernel.body if at.address and str(at.address.base) == param.name)
    loaded = {name for at in loads for name in at.writes}
    uses = (at.modifiers[-1] for at in kernel.body if at.modifiers and loaded & set(at.reads))
    kinds = {each[0] == "f" for each in uses if re.fullmatch(f"[suf]{8 * param.size}", each)}
    return kinds.pop() if len(kinds) == 1 else None


def _unread_pointers(kernel: Kernel) -> int:
    """Triton adds pointers to scratch memory after a kernel's own, and few kernels read them."""
    named = {str(at.address.base) for at in kernel.body if at.address}
    named |= {str(each) for at in kernel.body for each in at.sources}
    unread = (each.size == 8 and each.name not in named for each in reversed(kernel.params))
    return len(list(itertools.takewhile(bool, unread)))


def _required_block(ptx: str, symbol: str) -> tuple[int, ...] | None:
    found = re.search(rf"\.entry\s+{re.escape(symbol)}\s*\([^{{]*\.reqntid\s+([\d, ]+)", ptx)
    return tuple(map(int, found[1].split(","))) if found else None
