"""Random kernels: the emulator must give PoCL's values, and their proxy must build and end.

A seed's kernels share one file, which clang or nvcc compiles, and one proxy.
"""

import copy
import functools
from pathlib import Path
from random import Random

import numpy as np

import synth
from benchmarks.fuzz.cases import Fuzzer
from benchmarks.fuzz.pocl import Pocl
from benchmarks.fuzz.programs import DATA_WORDS, RESULTS, TOTALS, KernelWriter
from benchmarks.fuzz.samples import GPU, proxy_files
from synth.emulator.device import Executor
from synth.frontend import Toolkit
from synth.profile.file import load_profile
from synth.proxy.emit import parse_output
from synth.proxy.synthesis import Settings
from synth.workflow.results import Profiled
from synth.workflow.running import Invocation, run_program

_DIALECTS = Path(__file__).with_name("dialects.h").read_text()
_BLOCKS = ((5, 1), (32, 1), (48, 1), (8, 8), (20, 3), (96, 1))


class Cases(Fuzzer):
    cases = 20
    hang_seconds = 200

    @functools.cached_property
    def pocl(self) -> Pocl:
        return Pocl()

    def run(self, random: Random) -> None:
        names = [f"random_{n}" for n in range(self.cases)]
        source = "\n\n".join([_DIALECTS, *map(KernelWriter(random).kernel, names)])
        path = self.write(random.choice(("kernels.cl", "kernels.cu")), source)
        ours = [_launch(random, path, each) for each in names]
        self.pocl.run(source, theirs := copy.deepcopy(ours))
        try:
            flags = ["--fmad=false"] if path.suffix == ".cu" else []
            profiled = synth.profile_program(ours, self.folder / "p.json", gpu=GPU, flags=flags)
            wrong = [a.kernel for a, b in zip(ours, theirs, strict=True) if not _agree(a, b)]
            assert not wrong, f"the values of {wrong} in {path.name} are not PoCL's"
            self._check_proxy(random, profiled)
        except synth.SynthError as error:
            raise AssertionError(f"a valid kernel is refused: {error}") from error

    def _check_proxy(self, random: Random, profiled: Profiled) -> None:
        path, trip_factor = profiled.path, random.choice((None, 3))
        # Steering a proxy's registers takes several more builds, so only some seeds do that.
        if random.random() < 0.15:
            made = synth.synthesize(path, self.folder / "mini", gpu=GPU, trip_factor=trip_factor)
            source = made.folder / "proxy.cu"
        else:
            settings = Settings("loops", trip_factor=trip_factor) if trip_factor else Settings()
            files = proxy_files(load_profile(path), settings)
            source = self.write("proxy.cu", files["proxy.cu"])
        with (self.folder / "proxy.log").open("w+") as log:
            proxy = Invocation(source, (), (), Toolkit.find(), log)
            with run_program(proxy, GPU, Executor()):
                log.seek(0)
            printed = log.read()
        assert printed.endswith("PASSED\n")
        launched = {each.kernel for each in parse_output(printed).launches}
        assert launched >= {each.name for each in profiled.profile.kernels}


def _launch(random: Random, source: Path, name: str) -> synth.KernelLaunch:
    grid, block = random.choice((1, 2, 3, 7)), random.choice(_BLOCKS)
    data = np.frombuffer(random.randbytes(4 * DATA_WORDS), np.uint32) >> random.choice((0, 0, 24))
    results = np.zeros((grid * block[0] * block[1], RESULTS), np.uint64)
    args = [data, results, np.full(TOTALS, 1 << 30, np.uint32), random.randrange(200)]
    return synth.KernelLaunch(source, name, grid=grid, block=block, args=args)


def _agree(ours: synth.KernelLaunch, theirs: synth.KernelLaunch) -> bool:
    """Floats are compared as numbers, since `fmin` may give either zero."""
    (_, mine, my_totals, _), (_, right, totals, _) = ours.args, theirs.args
    return (
        np.array_equal(mine[:, :-2], right[:, :-2])
        and np.array_equal(mine[:, -2:].view(np.float64), right[:, -2:].view(np.float64))
        and np.array_equal(my_totals, totals)
    )
