"""The files that a study leaves in its folder."""

import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path

from synth.documents import dump_document
from synth.errors import OutputError
from synth.study.store import Store
from synth.workflow.estimate_csv import csv_cell
from synth.workflow.study_results import Findings, JobReport, Row, Studied
from synth.writing import write_whole
lazy from synth.report.study_page import study_files

VERSION = 1

_MARK = "kernel-synth.txt"
_NAMES = ("jobs", "jobs.csv", "report.html", "results.csv", "results.json", "figures", "workloads")


def store_in(folder: Path) -> Store:
    """Refuses a folder in which a study would replace other files."""
    store = Store(folder.absolute() / "jobs")
    if folder.exists() and not folder.is_dir():
        raise OutputError(f"cannot write the study to {folder}: it is not a folder")
    taken = [name for name in _NAMES if (folder / name).exists()]
    if taken and not (folder / _MARK).exists():
        raise OutputError(f"{folder} holds a {taken[0]} that is no study's; name another folder")
    return store


def claim(store: Store) -> None:
    mark = store.folder.with_name(_MARK)
    write_whole({mark: "`synth study` wrote this folder. Deleting jobs/ makes it start afresh.\n"})
    store.folder.mkdir(exist_ok=True)


def publish(result: Studied, folder: Path, copies: Mapping[str, Path]) -> None:
    """`copies` are jobs' folders, by the names under which users find them."""
    # What differs from run to run is kept apart, so that equal results are equal files.
    lasting = Findings.model_construct(**vars(result))
    jobs = (each.model_dump() for each in result.jobs)
    files: dict[Path, str | bytes] = {
        folder / "results.csv": results_csv(result),
        folder / "results.json": dump_document(lasting, "study", VERSION),
        folder / "jobs.csv": _csv([*JobReport.model_fields], jobs),
    }
    files |= {folder / name: contents for name, contents in study_files(result).items()}
    write_whole(files)
    for stale in (folder / "figures").glob("*"):
        if stale.suffix in (".svg", ".pdf") and stale not in files:
            stale.unlink()
    for name, source in copies.items():
        made = filter(Path.is_file, source.rglob("*"))
        write_whole({folder / name / each.relative_to(source): each.read_bytes() for each in made})


def results_csv(result: Studied) -> str:
    """Each swept parameter and each cause of stalls has a column."""
    swept = [*result.rows[0].settings]
    stalls = [*{f"stalls_{cause}": None for row in result.rows for cause in row.stalls}]
    spread = {"settings": swept, "stalls": stalls}
    columns = [each for name in Row.model_fields for each in spread.get(name, [name])]
    rows = (
        vars(row) | row.settings | {f"stalls_{cause}": n for cause, n in row.stalls.items()}
        for row in result.rows
    )
    return _csv(columns, rows)


def _csv(columns: list[str], rows: Iterable[Mapping[str, object]]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(csv_cell, columns))
    writer.writerows([csv_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()
