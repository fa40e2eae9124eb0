"""One HTML file that needs no network, from charts and the terminal's own views."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from synth.rendering import render
from synth.report.slugs import Slugs

# A page needs no namespaces, and the names of groups would repeat from one chart to the next.
_ONLY_FOR_FILES = re.compile(
    r'<metadata>.*?</metadata>|<!--.*?-->| xmlns(:xlink)?="[^"]*"|(?<=<g) id="[^"]*"', re.DOTALL
)
_VERDICTS = {"bold red": "bad", "bold green": "good", "dim": "remark"}


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    svg: bytes
    pdf: bytes | None = None
    is_wide: bool = False
    """It keeps its own size, and scrolls on a narrow screen."""


@dataclass(frozen=True)
class Chapter:
    title: str
    parts: Sequence[RenderableType | Sequence[Chart]]
    """A list of charts is laid out side by side, as far as the screen allows."""


def page(
    title: str,
    subtitle: str,
    headlines: Sequence[tuple[str, str]],
    chapters: Iterable[Chapter],
    figures_folder: str | None = None,
) -> str:
    """`headlines` are values and their names. Charts link to their files in `figures_folder`."""
    anchor = Slugs()
    laid_out = [
        {"title": each.title, "anchor": anchor(each.title), "blocks": [*_blocks(each.parts)]}
        for each in chapters
        if each.parts
    ]
    text = render(
        "report/page.html.j2",
        title=title,
        subtitle=subtitle,
        headlines=headlines,
        chapters=laid_out,
        figures_folder=figures_folder,
    )
    # A file's name may not be text.
    return text.encode(errors="replace").decode()


def _blocks(parts: Iterable[object]) -> Iterator[dict[str, Any]]:
    for part in parts:
        match part:
            case Group():
                yield from _blocks(part.renderables)
            case Padding():
                yield from _blocks([part.renderable])
            case Table():
                yield {
                    "kind": "table",
                    "names": [str(each.header) for each in part.columns] * part.show_header,
                    "is_number": [each.justify == "right" for each in part.columns],
                    "rows": [*zip(*(map(str, each.cells) for each in part.columns), strict=True)],
                }
            case Text(style="bold cyan"):
                yield {"kind": "heading", "text": part.plain}
            case Text() | str() if str(part).strip():
                style = _VERDICTS.get(str(getattr(part, "style", "")), "")
                # A plain `Text` may hold a user's words, in which a backtick is no markup.
                has_code = isinstance(part, str) or style == "remark"
                pieces = str(part).strip().split("`", -1 if has_code else 0)
                yield {"kind": "text", "pieces": pieces, "style": style}
            case [Chart(), *_]:
                charts: Any = part
                yield {"kind": "charts", "charts": [(each, _inline(each.svg)) for each in charts]}


def _inline(svg: bytes) -> str:
    text = svg.decode()
    return re.sub(r"\s+", " ", _ONLY_FOR_FILES.sub("", text[text.index("<svg") :]))
