"""The lines of the progress bar."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.console import Group
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from synth.report.terminal import remark
from synth.report.units import count

_QUIET_SECONDS = 3


class Stage(NamedTuple):
    name: str
    thread_instructions: int
    total: int | None
    updated: float


def stages_view(stages: Sequence[Stage], started: float, now: float) -> Group:
    rows = Table.grid(*(Column(no_wrap=True) for _ in range(3)), padding=(0, 2))
    for name, done, total, updated in stages:
        is_quiet = now - updated > _QUIET_SECONDS
        bar = ProgressBar(total, done, width=12, animation_time=started if is_quiet else now)
        of_total = f" of {count(total)}" if total else ""
        rows.add_row(Text(name), bar, Text(f"{count(done)}{of_total} thread instructions"))
    minutes, seconds = divmod(int(now - started), 60)
    status = f"{minutes}:{seconds:02}"
    if any(not each.thread_instructions and now - each.updated > _QUIET_SECONDS for each in stages):
        status += "  A first run compiles for up to a minute; later runs reuse that."
    return Group(rows, remark(status))
