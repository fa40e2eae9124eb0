"""Groups a kernel's launches, as they come, into a capped number of strata."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from synth.jit import Array
from synth.profile import counters as c
from synth.profile.counters import Counters
from synth.profile.sampling import Draft

MAX_STRATA = 16
_KEPT_DRAFTS = 8
_ALIKE = 0.02
"""Launches whose counts all differ by less than this fraction share a stratum."""


@dataclass
class Cluster:
    counters: Counters
    launches: int
    shape: tuple[int, ...]
    total: Array
    """The launches' features, summed."""
    drafts: list[Draft]

    def absorb(self, other: Cluster) -> None:
        self.counters.add(other.counters)
        self.launches += other.launches
        self.total = self.total + other.total
        if other.drafts:
            self.drafts = sorted(self.drafts + other.drafts, key=lambda each: _priority(each.index))
            del self.drafts[_KEPT_DRAFTS:]

    def typical_first(self) -> list[Draft]:
        mean = self.total / self.launches
        return sorted(
            self.drafts, key=lambda each: (np.abs(each.features - mean) / (mean + 1)).sum()
        )


def _priority(launch_index: int) -> int:
    """The lowest few are a sample that is spread evenly, and that survives a merge."""
    return (launch_index + 1) * 0x9E3779B1 % 2**32


def features(counters: Counters) -> Array:
    """Warp and thread instructions, blocks, sectors, and sectors weighted by reuse distance."""
    totals = counters.accesses.sum(axis=0).tolist()
    sectors, by_distance = totals[c.SECTORS], totals[c.REUSE :]
    sampled = sum(by_distance)
    remoteness = math.sumprod(by_distance, range(len(by_distance))) / max(sampled, 1)
    # A handful of sampled sectors says little about distance, so it counts for less.
    trust = min(sampled / 1000, 1)
    warps, _, threads, *_ = counters.instructions.sum(axis=0).tolist()
    blocks = sum(counters.work[:, c.BLOCKS].tolist())
    return np.array([warps, threads, blocks, sectors, sectors * (8 + trust * remoteness)])


class Strata:
    def __init__(self) -> None:
        self.clusters: list[Cluster] = []

    def add(
        self,
        counters: Counters,
        shape: tuple[int, ...],
        index: int,
        draft: Callable[[Array], Draft],
    ) -> None:
        """Adds a launch. `draft` is called only if the launch may become a sample."""
        new = Cluster(counters, 1, shape, features(counters), [])
        home = self._home(new)
        full = home and len(home.drafts) == _KEPT_DRAFTS
        if not (home and full and _priority(index) > _priority(home.drafts[-1].index)):
            new.drafts.append(draft(new.total))
        if home:
            home.absorb(new)
            return
        self.clusters.append(new)
        if len(self.clusters) > MAX_STRATA:
            kept, merged = self._closest_pair()
            self.clusters[kept].absorb(self.clusters.pop(merged))

    def _home(self, new: Cluster) -> Cluster | None:
        wanted: list[float] = new.total.tolist()

        def difference(cluster: Cluster) -> float:
            means: list[float] = [total / cluster.launches for total in cluster.total.tolist()]
            return max(abs(mean - own) / (own + 1) for mean, own in zip(means, wanted, strict=True))

        alike = (each for each in self.clusters if each.shape == new.shape)
        nearest = min(alike, key=difference, default=None)
        return nearest if nearest and difference(nearest) < _ALIKE else None

    def _closest_pair(self) -> tuple[int, int]:
        """By Ward's rule, which spends the strata where most of the work is."""
        means = np.array([each.total / each.launches for each in self.clusters])
        means /= means.max(axis=0) + 1
        sizes = np.array([each.launches for each in self.clusters])
        shapes = np.array([each.shape for each in self.clusters])
        distance = np.square(means[:, None] - means).sum(axis=2)
        distance += 0.01 * (shapes[:, None] != shapes).any(axis=2)
        cost = distance * np.outer(sizes, sizes) / np.add.outer(sizes, sizes)
        cost[np.tril_indices(len(sizes))] = np.inf
        first, second = np.unravel_index(cost.argmin(), cost.shape)
        return int(first), int(second)
