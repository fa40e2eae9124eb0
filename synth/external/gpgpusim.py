"""Builds programs for a user's GPGPU-Sim, and runs them on it."""

import os
import re
import shutil
import signal
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from synth.errors import CompileError, LogError, SimulatorError, ToolError
from synth.external.log import CPU_SECONDS_LABEL, Log, read_log, read_option_dump
from synth.external.log_lines import log_lines
from synth.external.logged_run import Progress, run_logged
from synth.external.run_folder import make_run_folder
from synth.frontend import Toolkit
from synth.frontend.binary import read_binary
from synth.frontend.toolkit import cuobjdump
from synth.frontend.tools import run_tool
from synth.leftovers import scratch_folder

type StrPath = str | os.PathLike[str]

_LAST_LINES = 8
_REGISTRATION = re.compile(r"__cudaRegister|registering (global|constant)|cannot find deviceFun")


@dataclass(frozen=True)
class Run:
    log: Log
    cpu_seconds: float


@dataclass(frozen=True)
class GpgpuSim:
    root: Path
    runtime: Path
    """Its libcudart.so, which holds the simulator."""
    toolkit: Toolkit
    cuda: Path

    @staticmethod
    def find(root: StrPath | None = None, cuda: StrPath | None = None) -> GpgpuSim:
        """By default from the variables that its `setup_environment` sets."""
        root_folder = _folder(root, "GPGPUSIM_ROOT", "GPGPU-Sim's folder")
        cuda_folder = _folder(cuda, "CUDA_INSTALL_PATH", "the CUDA that GPGPU-Sim was built with")
        if not (cuda_folder / "bin/nvcc").exists():
            raise ToolError(f"{cuda_folder} is not a CUDA toolkit: it has no bin/nvcc")
        toolkit = Toolkit.find(cuda_folder / "bin/nvcc")
        return GpgpuSim(root_folder, _runtime(root_folder, toolkit), toolkit, cuda_folder)

    @property
    def version(self) -> str | None:
        file = self.root / "version"
        found = file.is_file() and re.search(r"Version (\d[\d.]*)", file.read_text(errors="ignore"))
        return found[1] if found else None

    def tested_config(self, name: str) -> Path:
        """The folder of a config that it ships, such as SM75_RTX2060."""
        folder = self.root / "configs/tested-cfgs" / name
        if not folder.is_dir():
            raise SimulatorError(f"this GPGPU-Sim has no config {name}: {folder} is missing")
        return folder

    def build(
        self, source: StrPath, program: StrPath, *, capability: int = 75, flags: Sequence[str] = ()
    ) -> Path:
        """`synth cc` will not do: GPGPU-Sim crashes on the line numbers of inlined functions."""
        target = self.toolkit.target_for(capability)
        files = [os.fspath(source), *flags]
        has_device_code = any(each.endswith((".cu", ".o", ".a", ".so")) for each in files)
        result = run_tool(
            [
                self.toolkit.nvcc,
                *("-gencode", f"arch=compute_{target},code=compute_{target}"),
                *([] if has_device_code else ["-x", "cu"]),
                *(each for each in files if each not in ("-lineinfo", "--generate-line-info")),
                *("-cudart", "shared", "-o", os.fspath(program)),
            ]
        )
        if result.returncode:
            messages = (result.stdout + result.stderr).strip()
            raise CompileError(f"GPGPU-Sim's {self.toolkit.name} failed:\n{messages}")
        return Path(program)

    def run(
        self,
        program: StrPath,
        args: Sequence[str] = (),
        *,
        config: StrPath,
        overrides: Mapping[str, object] | None = None,
        log: StrPath | None = None,
        allow_early_stop: bool = False,
        progress: Progress | None = None,
    ) -> Run:
        """`config` is a gpgpusim.config or its folder, and `overrides` are options that follow it.

        The program finds the current folder's files, but new ones that it makes are discarded.
        Until the run has succeeded, its log is named `log` with `.part` added.
        """
        program = Path(program).absolute()
        self.check(program)
        with scratch_folder() as scratch:
            whole = Path(log).absolute() if log else scratch / f"{program.name}.log"
            partial = whole.with_name(f"{whole.name}.part")
            command = [str(_shell_safe(program, scratch)), *args]
            folder = make_run_folder(scratch / "mirror", Path(config), overrides or {})
            status, seconds = run_logged(
                command, folder, self.environment(scratch), partial, progress
            )
            try:
                read = read_log(partial, allow_early_stop=allow_early_stop)
                if status and not read.stopped_early:
                    raise LogError("the simulation itself finished")
            except LogError as error:
                cause = str(error).replace(str(partial), "its log")
                where = f"\nThe whole log is {partial}" if log else ""
                raise SimulatorError(_failure(program, status, cause, partial) + where) from None
            partial.replace(whole)
            return Run(replace(read, path=whole), seconds)

    def options(
        self, program: Path, config: Path, overrides: Mapping[str, object]
    ) -> Mapping[str, str]:
        """Every option's value, users' own among them, from a run that ends at its first cycle."""
        with scratch_folder() as scratch:
            log = scratch / "log"
            command = [str(_shell_safe(program.absolute(), scratch))]
            folder = make_run_folder(
                scratch / "mirror", config, {**overrides, "gpgpu_max_cycle": 1}
            )
            status, _ = run_logged(command, folder, self.environment(scratch), log)
            if not (options := read_option_dump(log)):
                raise SimulatorError(_failure(program, status, "it printed no options", log))
            return options

    def check(self, program: Path) -> None:
        """Refuses a built program that would not reach the simulator, or that it would abort on."""
        if not program.is_file():
            raise SimulatorError(f"there is no program {program}")
        binary = read_binary(program)
        rebuild = f"give its source, or build it with `{self.toolkit.nvcc} -cudart shared`"
        if binary.cuda_major is None and binary.device_code:
            raise SimulatorError(
                f"{program} has a static CUDA runtime, which GPGPU-Sim can't replace; {rebuild}"
            )
        if binary.cuda_major is None:
            raise SimulatorError(f"{program} is not a CUDA program: it does not link libcudart")
        if binary.cuda_major != self.toolkit.major:
            raise SimulatorError(
                f"{program} was built by CUDA {binary.cuda_major}, and this GPGPU-Sim runs only "
                f"programs of CUDA {self.toolkit.major}; {rebuild}"
            )

    def environment(self, scratch: Path) -> dict[str, str]:
        """What its setup script would set. That script finds only a build by the current gcc."""
        links = scratch / "lib"
        links.mkdir()
        for suffix in (self.toolkit.major, f"{self.toolkit.major}.0"):
            (links / f"libcudart.so.{suffix}").symlink_to(self.runtime)

        def before(name: str, *folders: Path) -> str:
            return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(name)]))

        defaults = {
            "PTXAS_CUDA_INSTALL_PATH": str(self.cuda),
            "PTX_SIM_USE_PTX_FILE": "1.ptx",
            "PTX_SIM_KERNELFILE": "_1.ptx",
            "CUOBJDUMP_SIM_FILE": "jj",
        }
        return {
            **defaults,
            **os.environ,
            "GPGPUSIM_ROOT": str(self.root),
            "CUDA_INSTALL_PATH": str(self.cuda),
            "PATH": before("PATH", self.root / "bin", self.cuda / "bin"),
            "LD_LIBRARY_PATH": before("LD_LIBRARY_PATH", links, self.runtime.parent),
        }


def _folder(given: StrPath | None, variable: str, what: str) -> Path:
    name = given or os.environ.get(variable)
    if not name:
        raise ToolError(
            f"{variable} is not set: source GPGPU-Sim's setup script, or set it to {what}"
        )
    if not Path(name).is_dir():
        raise ToolError(f"{name} should be {what}, and is not a folder")
    return Path(name).absolute()


def _runtime(root: Path, toolkit: Toolkit) -> Path:
    """make and `cmake --install` use lib/GCC/CUDA/MODE; cmake alone uses its build folder."""
    installed = list(root.glob("lib/*/cuda-*/*/libcudart.so"))
    same_cuda = re.compile(rf"cuda-{toolkit.major}\d\d\d")
    builds = [each for each in installed if same_cuda.fullmatch(each.parent.parent.name)]
    if installed and not builds:
        raise ToolError(
            f"the GPGPU-Sim in {root} was built for {installed[0].parent.parent.name}, but the "
            f"CUDA given for it is {toolkit.version}; set CUDA_INSTALL_PATH to its own"
        )
    if not (builds := builds or list(root.glob("*/libcudart.so"))):
        raise ToolError(f"{root} holds no built GPGPU-Sim: there is no libcudart.so under lib/")
    sourced = root / "lib" / os.environ.get("GPGPUSIM_CONFIG", "")
    return max(
        builds,
        key=lambda each: (
            each.parent == sourced,
            each.parent.name != "debug",
            each.stat().st_mtime,
        ),
    )


def _shell_safe(program: Path, scratch: Path) -> Path:
    """GPGPU-Sim puts the program's real path into shell commands, unquoted."""
    if re.fullmatch(r"[\w/.+-]+", str(program.resolve()), re.ASCII):
        return program
    return Path(shutil.copy2(program, scratch / "program"))


def _failure(program: Path, status: int, cause: str, log: Path) -> str:
    if status < 0:
        ending = f"was killed by signal {-status} ({signal.strsignal(-status)})"
        if "inlined_at" in run_tool([cuobjdump(), "-ptx", program]).stdout:
            cause = "it crashes on programs built with -lineinfo, -G or `synth cc`; give the source"
    else:
        ending = f"exited with status {status}"
    telling = (
        line.strip()[:200]
        for line in log_lines(log)
        if line.strip() and CPU_SECONDS_LABEL not in line and not _REGISTRATION.search(line)
    )
    last = "".join(f"\n  {line}" for line in deque(telling, _LAST_LINES))
    return f"{program.name} {ending} on GPGPU-Sim: {cause}" + (last and f"\nIts last lines:{last}")
