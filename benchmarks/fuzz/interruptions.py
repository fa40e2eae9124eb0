"""Each command that writes, stopped by a signal, short of disk, or run twice at once.

Its earlier output must then be all there or all replaced, with no stray file or process.
"""

import contextlib
import functools
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import NamedTuple

import matplotlib

from benchmarks.fuzz import logs
from benchmarks.fuzz.samples import PTX, proxy_files, sample_profile
from synth.cache import cache_folder
from synth.proxy.synthesis import Settings

_SAXPY = Path(__file__).parents[2] / "workloads/saxpy.cu"
COMMANDS = {
    "profile": ("launch.toml", "-o", "out/profile.json"),
    "shrink": (_SAXPY, "-o", "out", "--set", "sm.count=2", "--", "2000"),
    "synthesize": ("mini/profile.json", "-o", "out", "--set", "sm.count=2"),
    "trace": ("mini", "-o", "out"),
    "estimate": ("mini", "longer.log", "-o", "out/estimates.csv"),
    "show": ("mini/profile.json", "--draw", "out/dfsg.dot"),
    "study": ("study.toml", "-o", "out", "--jobs", "1"),
}
MISFORTUNES = ("SIGINT", "SIGTERM", "SIGKILL", "full disk", "twice", "unwritable cache")

_LAUNCH = 'source = "k.ptx"\nkernel = "gather"\ngrid = 999\nblock = 64\n'
_LAUNCH += 'args = [{ type = "int", count = 1024 }, 99]\n'
_STUDY = 'gpus = ["rtx2060"]\nevaluators = ["mwp-cwp"]\n[[workloads]]\ninput = "launch.toml"\n'
_NUMBA_FOLDERS = ("emulator-", "profile-", "timing-", "models-", "proxy-")
_SETTLING_SECONDS = 30

type Files = dict[str, bytes]


class _Undisturbed(NamedTuple):
    files: Files
    seconds: float


class Cases(logs.Cases):
    hang_seconds = 100

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        for name, text in proxy_files(sample_profile("gather"), Settings()).items():
            self.write(f"mini/{name}", text)
        for name, text in {"k.ptx": PTX, "launch.toml": _LAUNCH, "study.toml": _STUDY}.items():
            self.write(name, text)
        self.out, self.temporary = folder / "out", folder / "temporary"
        self.temporary.mkdir(exist_ok=True)
        self._undisturbed = functools.cache(self._run_undisturbed)

    def run(self, random: Random) -> None:
        self.disturb(random.choice(list(COMMANDS)), random.choice(MISFORTUNES), random.random())

    def disturb(self, command: str, misfortune: str, fraction: float) -> None:
        """`fraction` is of the command's time, or of the size of its largest file."""
        new, seconds = self._undisturbed(command)
        old = {name: contents + b" old" for name, contents in new.items()}
        shutil.rmtree(self.out)
        for name, contents in old.items():
            self.write(f"out/{name}", contents)
        self._reset_cache()
        if misfortune == "full disk":
            most = (int(fraction * max(map(len, new.values()))),) * 2
            limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, most)
            _finish(self._start(command, limit), 1)
        elif misfortune == "twice":
            for each in [self._start(command), self._start(command)]:
                _finish(each)
        elif misfortune == "unwritable cache":
            self._without_cache(command)
        else:
            number, process = signal.Signals[misfortune], self._start(command)
            _wait_until(lambda: process.poll() is not None or _handles_signals(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(fraction * seconds)
            process.send_signal(number)
            _finish(process, -number)
        _wait_until(lambda: not self._strays())
        assert not self._strays(), f"{command}, {misfortune}: {self._strays()}"
        allowed = [new] if misfortune in ("twice", "unwritable cache") else [old, new]
        assert self._is_whole(allowed), f"{command}, {misfortune}: the output is not whole"

    def _run_undisturbed(self, command: str) -> _Undisturbed:
        shutil.rmtree(self.out, ignore_errors=True)
        self._reset_cache()
        started = time.monotonic()
        _finish(self._start(command))
        return _Undisturbed(self._files(), time.monotonic() - started)

    def _reset_cache(self) -> None:
        """Only Numba's code is kept, so that each run also fills a cache."""
        cache = self.folder / "cache/kernel-synth"
        shutil.rmtree(cache, ignore_errors=True)
        cache.mkdir(parents=True)
        for each in cache_folder().iterdir():
            if each.name.startswith(_NUMBA_FOLDERS):
                (cache / each.name).symlink_to(each)

    def _without_cache(self, command: str) -> None:
        """Root can write to any folder, so a file takes its place."""
        cache, spare = self.folder / "cache/kernel-synth", f"kernel-synth-{os.getuid()}"
        cache.rename(self.temporary / spare).chmod(0o700)
        cache.touch()
        try:
            _finish(self._start(command))
        finally:
            cache.unlink()
            (self.temporary / spare).rename(cache)

    def _start(self, command: str, limit: Callable[[], None] = lambda: None) -> subprocess.Popen:
        def prepare() -> None:
            # A background job inherits an ignored SIGINT.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            limit()

        places = {"TMPDIR": self.temporary, "XDG_CACHE_HOME": self.folder / "cache"}
        places["MPLCONFIGDIR"] = Path(matplotlib.get_cachedir())
        return subprocess.Popen(
            [sys.executable, "-B", "-m", "synth.cli", command, *COMMANDS[command]],
            cwd=self.folder,
            env=os.environ | places,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=prepare,
        )

    def _files(self) -> Files:
        """A study's jobs and their times differ from run to run."""
        found = {str(each.relative_to(self.out)): each for each in self.out.rglob("*")}
        kept = (name for name in found if found[name].is_file() and not name.startswith("jobs"))
        return {name: found[name].read_bytes() for name in kept}

    def _is_whole(self, allowed: list[Files]) -> bool:
        """A page follows its proxy, and a study's mark and workloads are written on their own."""
        files, names = self._files(), allowed[0].keys()
        apart = {each for each in names if each.startswith(("report", "workloads", "kernel-synth"))}
        return (
            names - {"report.html"} <= files.keys() <= names
            and all(any(files[name] == each[name] for each in allowed) for name in files)
            and any(all(files[name] == each[name] for name in names - apart) for each in allowed)
        )

    def _strays(self) -> list[Path]:
        strays = [*self.temporary.iterdir(), *self.folder.rglob(".synth-*")]
        for link in Path("/proc").glob("[0-9]*/cwd"):
            with contextlib.suppress(OSError):
                strays += [link] * link.readlink().is_relative_to(self.folder)
        return strays


def _finish(process: subprocess.Popen, *failures: int) -> None:
    printed = process.communicate()[1]
    assert process.returncode in (0, 3, *failures), f"status {process.returncode}: {printed}"
    assert "Traceback" not in printed and "a bug in synth" not in printed, printed


def _handles_signals(pid: int) -> bool:
    """Until then Python itself is starting, and has its own answer to Ctrl-C."""
    caught = Path(f"/proc/{pid}/status").read_text().partition("SigCgt:")[2].split()[0]
    return bool(int(caught, 16) >> signal.SIGTERM - 1 & 1)


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _SETTLING_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
