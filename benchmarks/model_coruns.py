"""`corun` against the built-in simulator: the slowdowns of pairs, and the best partition."""

import contextlib
import functools
import itertools
import os
import statistics
from collections.abc import Iterator
from pathlib import Path

import synth
from synth.gpus import load_gpu
from synth.workflow import options
from synth.workflow.side_by_side import captured, cycles_beside

_ROOT = Path(__file__).resolve().parents[1]
_GPU = load_gpu("rtx2060")
_SHARES = (8, 22), (15, 15), (22, 8)
GROUPS = {
    "tuned": {
        "saxpy": "workloads/saxpy.cu 800000",
        "stencil": "workloads/stencil.cu 200",
        "pointer_chase": "workloads/pointer_chase.cu 30000",
        "reduction": "workloads/reduction.cu 600000",
        "dram_rows": "benchmarks/mechanisms.cu dram_rows",
        "matmul_tiled": "workloads/matmul_tiled.cu 144",
        "spmv": "workloads/spmv.cu 1500",
    },
    "set_aside": {
        "dram_turnaround": "benchmarks/mechanisms.cu dram_turnaround",
        "histogram": "workloads/histogram.cu 1600000",
        "l2_scatter": "benchmarks/mechanisms.cu l2_scatter",
        "scan": "workloads/scan.cu 200000",
        "merge_sort": "workloads/merge_sort.cu 16000",
    },
}


class Pairs:
    """A group's programs, each run once."""

    def __init__(self, group: str, stack: contextlib.ExitStack) -> None:
        nowhere = stack.enter_context(Path(os.devnull).open("w"))  # noqa: SIM115
        self.profiles, self._programs = {}, {}
        for name, command in GROUPS[group].items():
            source, *args = command.split()
            invocation = options.invocation(_ROOT / source, args, (), None, nowhere)
            found = stack.enter_context(captured(invocation, _GPU))
            self.profiles[name], self._programs[name] = found
        self.simulated = functools.cache(self._simulated)

    def _simulated(self, names: tuple[str | None, ...], shares: tuple[int, ...]) -> list[int]:
        return cycles_beside(_GPU, [name and self._programs[name] for name in names], shares)

    def slowdowns(self, names: tuple[str, str], shares: tuple[int, int]) -> list[float]:
        first = self.simulated((names[0], None), shares)[0]
        second = self.simulated((None, names[1]), shares)[1]
        together = self.simulated(names, shares)
        return [together[0] / first, together[1] / second]

    def totals_around(self, names: tuple[str, str], start: int) -> dict[int, int]:
        """By the first one's SMs, each way until a split takes a quarter longer than the best."""
        totals, sms = {}, _GPU.sm.count
        for splits in range(start, sms), range(start - 1, 0, -1):
            for n in splits:
                totals[n] = max(self.simulated(names, (n, sms - n)))
                if totals[n] > 1.25 * min(totals.values()):
                    break
        return totals


def _groups(chosen: list[str] | None) -> Iterator[tuple[str, Pairs]]:
    for group in (each for each in GROUPS if each in (chosen or GROUPS)):
        with contextlib.ExitStack() as stack:
            yield group, Pairs(group, stack)


def slowdowns(groups: list[str] | None) -> list[dict[str, object]]:
    rows = []
    for group, pairs in _groups(groups):
        errors, ignoring = [], []
        for names, shares in itertools.product(itertools.combinations(pairs.profiles, 2), _SHARES):
            predicted = synth.corun([pairs.profiles[each] for each in names], sms=shares).slowdowns
            for n, simulated in enumerate(pairs.slowdowns(names, shares)):
                errors.append(abs(predicted[n] / simulated - 1))
                ignoring.append(abs(1 / simulated - 1))
                case = {"group": group, "name": names[n], "beside": names[1 - n], "sms": shares[n]}
                figures = {"predicted": round(predicted[n], 3), "simulated": round(simulated, 3)}
                rows.append(case | figures)
        print(
            f"{group}: {len(errors) // 2} co-runs, mean error {statistics.mean(errors):.1%}, worst "
            f"{max(errors):.1%}; ignoring interference {statistics.mean(ignoring):.1%}",
            flush=True,
        )
    return rows


def best(groups: list[str] | None) -> list[dict[str, object]]:
    """Each program is paired with the next."""
    rows, sms = [], _GPU.sm.count
    for group, pairs in _groups(groups):
        losses = []
        for names in itertools.pairwise(pairs.profiles):
            chosen = synth.corun([pairs.profiles[each] for each in names], best=True).sms
            totals = pairs.totals_around(names, chosen[0])
            least = min(totals, key=totals.__getitem__)
            losses.append(max(pairs.simulated(names, chosen)) / totals[least] - 1)
            splits = {"chosen": f"{chosen[0]}+{chosen[1]}", "best": f"{least}+{sms - least}"}
            case = {"group": group, "pair": "+".join(names)}
            rows.append(case | splits | {"loss": round(losses[-1], 4)})
            print(*rows[-1].values(), flush=True)
        print(f"{group}: mean {statistics.mean(losses):.1%} over the best, worst {max(losses):.1%}")
    return rows
