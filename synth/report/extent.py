"""How much of a profile to print."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Group

from synth.report.terminal import remark, table
from synth.report.units import plural

ROWS = 24

type WeightedRow = tuple[int, Sequence[str]]


@dataclass(frozen=True)
class Extent:
    everything: bool = False
    listing: bool = False

    def table(self, columns: Sequence[str], rows: Sequence[WeightedRow]) -> Group:
        """A long table keeps its heaviest rows, in their order, and says so."""
        if self.everything or len(rows) <= ROWS:
            return Group(table(columns, (cells for _, cells in rows)))
        kept = sorted(sorted(range(len(rows)), key=lambda n: -rows[n][0])[:ROWS])
        return Group(
            table(columns, (rows[n][1] for n in kept)),
            remark(f"{plural(len(rows) - ROWS, 'lighter row')} left out; `show --all` has them."),
        )
