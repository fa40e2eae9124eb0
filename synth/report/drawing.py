"""Writes a DFSG to a file, in the format that its name asks for."""

import os
from pathlib import Path

from synth.errors import UsageError
from synth.report.diagram import Diagram, diagram
from synth.workflow.tools import Shown
from synth.writing import write_whole
lazy from synth.report.figure import painted


def draw(shown: Shown, file: str | os.PathLike[str]) -> None:
    """Draws the first chosen stratum of the first chosen kernel, which are the heaviest."""
    path = Path(file)
    format = path.suffix.lower().removeprefix(".")
    if format not in ("svg", "png", "pdf", "dot"):
        raise UsageError(f"cannot draw {path}: its name must end in .svg, .png, .pdf or .dot")
    if not shown.kernels:
        raise UsageError("this folder does not hold its proxy's profile; draw from the profile")
    laid_out = diagram(shown.kernels[0])
    write_whole({path: _dot(laid_out) if format == "dot" else painted(laid_out, format)})


def _dot(laid_out: Diagram) -> str:
    lines = [f"label={_quoted(laid_out.title)}", "labelloc=t", "node [shape=box]"]
    for row, box in enumerate(laid_out.boxes):
        label = _quoted("\n".join((*box.lines, box.loop)).strip())
        lines.append(f"n{row} [label={label}, color={'red' if box.diverges else 'black'}]")
    for arrow in laid_out.arrows:
        back = ", color=blue, constraint=false" * (arrow.lane > 0)
        style = f"label={_quoted(arrow.label)}, penwidth={arrow.width_points:.1f}{back}"
        lines.append(f"n{arrow.source} -> n{arrow.target} [{style}]")
    return "digraph dfsg {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _quoted(text: str) -> str:
    return '"' + text.translate({ord("\\"): r"\\", ord('"'): r"\"", ord("\n"): r"\n"}) + '"'
