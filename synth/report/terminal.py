"""The parts that every view is made of, and the text of a view."""

import os
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

_UNWRAPPED_COLUMNS = 400


def as_text(view: RenderableType, destination: TextIO) -> str:
    """Styled and fitted if the destination is a terminal. No string is ever taken as markup."""
    columns = _UNWRAPPED_COLUMNS
    if destination.isatty():
        columns = os.get_terminal_size(destination.fileno()).columns or 80
    console = Console(file=destination, width=columns, markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        console.print(view)
    return "".join(line.rstrip() + "\n" for line in captured.get().splitlines())


def heading(title: str, detail: str = "") -> Text:
    return Text.assemble((title, "bold"), f"  {detail}")


def section(title: str, *parts: RenderableType) -> Group:
    return Group("", Text(title, "bold cyan"), Padding(Group(*parts), (0, 0, 0, 2), expand=False))


def remark(text: str) -> Text:
    return Text(text, "dim")


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """A column's name starts with `>` if it holds numbers. With no names there is no header."""
    names = [each.removeprefix(">") for each in columns]
    made = Table(box=None, pad_edge=False, header_style="dim", show_header=any(names))
    for column, name in zip(columns, names, strict=True):
        made.add_column(name, justify="left" if name == column else "right", overflow="fold")
    for row in rows:
        made.add_row(*map(Text, row))
    return made


def metrics(*rows: tuple[str, str, str]) -> Table:
    """Each row is a name, a value and its unit or explanation."""
    return table(("", ">", ""), rows)


def notes(lines: Sequence[str]) -> list[RenderableType]:
    return [section("Notes", *map(Text, lines))] if lines else []
