"""Tables of any length. rich takes minutes to lay out one of ten thousand rows."""

from collections.abc import Iterable, Sequence

from rich.console import RenderableType
from rich.text import Text

from synth.report.terminal import table

_FITTED_ROWS = 100


def long_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> RenderableType:
    """As `table`, but one of many rows is not fitted to the terminal."""
    cells = list(rows)
    if len(cells) <= _FITTED_ROWS:
        return table(columns, cells)
    cells.insert(0, [each.removeprefix(">") for each in columns])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    layout = "  ".join(
        f"{{:{'>' if name.startswith('>') else '<'}{width}}}"
        for name, width in zip(columns, widths, strict=True)
    )
    return Text("\n".join(layout.format(*row) for row in cells), overflow="fold")
