"""The engine that profiles launches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from synth.emulator.device import Executor, Launch, Progress
from synth.emulator.program import Program
from synth.jit import Array
from synth.profile import counters as c
from synth.profile.history import History, Span, merged
from synth.profile.naming import stable, stable_size
from synth.profile.observer import observe
from synth.profile.parameters import Parameters
from synth.profile.reuse import new_stack
from synth.profile.sampling import (
    MOST_KEPT_BYTES,
    Arguments,
    Draft,
    Sampler,
    finish,
    too_much_to_keep,
)
from synth.profile.schema import KernelProfile, Profile, Stratum
from synth.profile.strata import Cluster, Strata
from synth.profile.summary import Summary
from synth.profile.watchlist import Watchlist
from synth.ptx.kernel import Kernel
from synth.ptx.opcodes import Effect, effect, timing_class
from synth.ptx.pointers import pointer_origins

_SAMPLES = 2


class _Kernel:
    def __init__(self, number: int, launch: Launch, keep_data: bool) -> None:
        self.program, self.registers = launch.program, launch.registers
        self.watchlist = Watchlist(launch.program)
        self.sampler = Sampler(number, launch.program, self.watchlist, keep_data)
        self.strata = Strata()


class _Reach:
    """The buffers that a kernel can touch, as far as its code and arguments tell."""

    def __init__(self, kernel: Kernel) -> None:
        self._parameters = Parameters(kernel)
        origins = pointer_origins(kernel).items()
        stored = (each for pc, each in origins if effect(kernel.body[pc]) is not Effect.LOAD)
        self._written = frozenset().union(*stored)

    def spans(self, launch: Launch) -> list[Span]:
        pointers = self._parameters.pointers(launch.params, launch.site.memory)
        return merged(
            Span(each.address, each.end, offset in self._written, each.size)
            for offset, each in pointers.items()
        )


class Profiler:
    def __init__(self, progress: Progress | None = None, keep_data: bool = False) -> None:
        self._progress, self._keep_data = progress, keep_data
        self._kernels: dict[Program, _Kernel] = {}
        self._passed: dict[Program, _Reach] = {}
        self._stack = new_stack()
        self._history: History[Arguments] = History()
        self._launches = 0

    def copied(self, address: int, size: int, to_device: bool) -> None:
        if size:
            self._history.copied(address, address + size)

    def launch(self, launch: Launch) -> None:
        if launch.program not in self._kernels:
            self._kernels[launch.program] = _Kernel(len(self._kernels), launch, self._keep_data)
        kernel, memory, history = self._kernels[launch.program], launch.site.memory, self._history
        sampler = kernel.sampler
        pointers = sampler.pointers(launch)
        before = sampler.before(launch, pointers)
        counters = observe(launch, kernel.watchlist, self._stack, self._progress)

        spans = sampler.spans(memory, counters, self._stack)
        touched = merged(span for site in spans for span, _ in site)
        allocations = list({allocation: None for site in spans for _, allocation in site})
        instructions = int(counters.instructions[:, c.EXECUTED].sum())
        arguments = Arguments(sampler.number, launch, pointers, allocations, instructions)

        def draft(features: Array) -> Draft:
            return Draft(
                self._launches,
                features,
                arguments,
                sampler.sources(memory, counters, spans, before),
                sampler.steered_ranges(counters),
                touched,
                history.events,
                tuple(history.calls),
            )

        shape = (*launch.block, launch.dynamic_shared_bytes)
        kernel.strata.add(counters, shape, self._launches, draft)
        history.launched(touched, arguments if sampler.repeatable else None)
        self._launches += 1

    def pass_over(self, launch: Launch) -> None:
        """Runs a launch unobserved. It is taken to leave all that its arguments name in cache."""
        if launch.program not in self._passed:
            self._passed[launch.program] = _Reach(launch.program.kernel)
        self._history.launched(self._passed[launch.program].spans(launch), None)
        Executor().launch(launch)

    def profile(
        self, program: str, arguments: Sequence[str], compiler: str, device: str
    ) -> Profile:
        made = Profile(
            program=program,
            arguments=tuple(arguments),
            compiler=compiler,
            device=device,
            kernels=tuple(map(self._describe, self._kernels.values())),
        )
        tables = (t for k in made.kernels for each in k.strata for t in each.samples[0].tables)
        if (kept := sum(each.size for each in tables if each.contents)) > MOST_KEPT_BYTES:
            raise too_much_to_keep(program, kept)
        return made

    def _describe(self, kernel: _Kernel) -> KernelProfile:
        code, clusters = kernel.program.kernel, kernel.strata.clusters
        sized = (replace(each, size=stable_size(each.name, each.size)) for each in code.variables)
        code = replace(code, variables=tuple(sized))
        mix: Counter[str] = Counter()
        executed = sum(each.counters.instructions[:, c.EXECUTED] for each in clusters)
        for at, count in zip(code.body, executed.tolist(), strict=True):  # type: ignore[union-attr]
            mix[timing_class(at).name.lower()] += count
        strata = (self._stratum(kernel.program, each) for each in clusters)
        return KernelProfile(
            name=stable(code.name),
            registers=kernel.registers,
            shared_bytes=code.shared_bytes,
            local_bytes=code.local_bytes,
            constant_bytes=sum(each.size for each in code.variables if each.space == "const"),
            mix={name: count for name, count in mix.most_common() if count},
            ptx=tuple(map(stable, code.as_module().splitlines())),
            source_lines=tuple(at.where for at in code.body),
            strata=tuple(sorted(strata, key=lambda each: each.warp_instructions / each.launches)),
        )

    def _stratum(self, program: Program, cluster: Cluster) -> Stratum:
        summary = Summary(program, cluster.counters)
        samplers = [each.sampler for each in self._kernels.values()]
        typical, *rest = cluster.typical_first()[:_SAMPLES]
        others = (finish(each, samplers, keep_data=False) for each in rest)
        return Stratum(
            launches=cluster.launches,
            blocks=int(cluster.counters.work[:, c.BLOCKS].sum()),
            thread_instructions=summary.total(c.EXECUTED),
            warp_instructions=summary.total(c.WARPS),
            nodes=summary.nodes(),
            edges=summary.edges(),
            guards=summary.guards(),
            loops=summary.loops(),
            accesses=summary.accesses(),
            block_work=summary.block_work(),
            samples=(finish(typical, samplers, self._keep_data), *others),
        )
