"""Searches for the shares of the SMs that end soonest, or that meet deadlines."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

from synth.models.sharing import Contender, together

type Shares = tuple[int, ...]


def best_shares(
    programs: Sequence[Contender], sms: int, deadlines: Sequence[float | None]
) -> Shares:
    """The last program ends soonest, of the partitions that meet every deadline. If none does, the
    latest is late by the least factor. SMs are left idle only where that helps.

    It moves any number of SMs between two programs for as long as that gains, so with two programs
    every split of all the SMs is tried.
    """

    def cost(cycles: Iterable[float]) -> tuple[float, float]:
        pairs = list(zip(cycles, deadlines, strict=True))
        lateness = max([1, *(each / deadline for each, deadline in pairs if deadline)])
        return lateness, max(each for each, _ in pairs)

    def at_least(shares: Shares) -> tuple[float, float]:
        return cost(each.alone(share) for each, share in zip(programs, shares, strict=True))

    @functools.cache
    def predicted(shares: Shares) -> tuple[float, float]:
        return cost(together(programs, shares))

    best = _balanced(programs, sms, deadlines)
    while True:
        start = best
        # Neighbours only slow a program, so its time alone rules most partitions out.
        for shares in sorted(_moves(start, sms), key=lambda each: (at_least(each), -sum(each))):
            if at_least(shares) >= predicted(best):
                break
            # A gain within the model's rounding is no reason to leave SMs idle.
            margin = 1.02 if sum(shares) < sum(best) else 1
            lateness, cycles = predicted(shares)
            if (lateness, cycles * margin) < predicted(best):
                best = shares
        if best == start:
            return best


def _balanced(programs: Sequence[Contender], sms: int, deadlines: Sequence[float | None]) -> Shares:
    """Each SM in turn goes to the program that is latest when it runs alone."""
    shares = [1] * len(programs)

    def need(n: int) -> tuple[float, float]:
        cycles, deadline = programs[n].alone(shares[n]), deadlines[n]
        return max(cycles / deadline if deadline else 1, 1), cycles

    for _ in range(sms - len(programs)):
        shares[max(range(len(programs)), key=need)] += 1
    return tuple(shares)


def _moves(shares: Shares, sms: int) -> Iterator[Shares]:
    """The idle SMs count as one more share, which may be empty."""
    pools = [*shares, sms - sum(shares)]
    for giver, taker in itertools.permutations(range(len(pools)), 2):
        for count in range(1, pools[giver] + (giver == len(shares))):
            moved = pools.copy()
            moved[giver] -= count
            moved[taker] += count
            yield tuple(moved[:-1])
