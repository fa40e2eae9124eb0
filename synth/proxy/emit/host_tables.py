"""A script's steps as the rows of C arrays, which `templates/proxy/tables.c.j2` declares."""

from collections.abc import Sequence

from synth.gpus import Gpu
from synth.profile.schema import Column
from synth.proxy.emit.occupancy import resident_blocks
from synth.proxy.emit.symbols import Symbols
from synth.proxy.script import STEP_SHIFT, BlockSample, Run, Script, Step, Upload, Warm

type _Field = int | float | str | tuple[_Field, ...]

_LINE = 1024


class _Rows:
    """A C array. Rows that were added before, together, are used again."""

    def __init__(self) -> None:
        self.rows: list[str] = []
        self._starts: dict[tuple[str, ...], int] = {}

    def add(self, rows: Sequence[tuple[_Field, ...]]) -> int:
        """The index of the first."""
        texts = tuple(map(_literal, rows))
        if texts not in self._starts:
            self._starts[texts] = len(self.rows)
            self.rows += texts
        return self._starts[texts]


def _literal(value: _Field) -> str:
    match value:
        case tuple():
            return "{" + ", ".join(map(_literal, value)) + "}"
        case str():
            lines = range(0, len(value) or 1, _LINE)
            return "\n   ".join(f'"{value[start : start + _LINE]}"' for start in lines)
        case float():
            return repr(value)
    wrapped = (value + 2**63) % 2**64 - 2**63
    return "INT64_MIN" if wrapped == -(2**63) else str(wrapped)


class HostTables:
    step_shift = STEP_SHIFT

    def __init__(self, script: Script, symbols: Symbols, gpu: Gpu) -> None:
        self._symbols, self._gpu, self.kernels = symbols, gpu, script.kernels
        self.bins, self.columns, self.pointers = _Rows(), _Rows(), _Rows()
        self.uploads, self.warms, self.runs = _Rows(), _Rows(), _Rows()
        self.steps: list[tuple[str, int]] = []
        self.most_shared_bytes = 0
        self.lengths: list[tuple[int, int]] = []
        """Each length factor, and its first step."""
        for length, steps in script.lengths.items():
            self.lengths.append((length, len(self.steps)))
            self._add(steps)
            self.steps.append(("END", 0))

    def _add(self, steps: Sequence[Step]) -> None:
        for step in steps:
            match step:
                case Upload():
                    self.steps.append(("UPLOAD", self._upload(step)))
                case Warm():
                    self.steps.append(("WARM", self.warms.add([(step.offset, step.size)])))
                case Run():
                    self.steps.append(("RUN", self._run(step)))

    def _upload(self, upload: Upload) -> int:
        table, symbol = upload.table, upload.place.symbol
        width = len(table.stretches[0].columns)
        columns = [
            self._column(stretch.records, stretch.columns[index])
            for index in range(width)
            for stretch in table.stretches
        ]
        row = (
            list(self._symbols.constants).index(symbol) if symbol else -1,
            *(upload.place.offset, table.size, table.element_bytes, table.floats),
            *(width, len(table.stretches), self.columns.add(columns)),
            *(upload.seed, upload.pointer_shift, table.contents or ""),
        )
        return self.uploads.add([row])

    def _column(self, records: int, column: Column) -> tuple[_Field, ...]:
        return (
            *(records, column.origin, column.unit, column.highest, column.trend, column.follows),
            column.run,
            *(self.bins.add(column.levels), self.bins.add(column.steps)),
            *(column.distinct, column.pointers),
        )

    def _run(self, run: Run) -> int:
        shared_bytes = run.kernel.shared_bytes + run.dynamic_shared_bytes
        self.most_shared_bytes = max(self.most_shared_bytes, shared_bytes)
        sample = run.sample or BlockSample(0)
        knobs = sample.step_offset, sample.one_sm_offset, sample.sleepers_offset
        offsets = (-1 if at is None else at for at in knobs)
        row: tuple[_Field, ...] = (
            *(self.kernels.index(run.kernel), run.grid, run.block),
            *(run.kernel.shared_bytes, run.dynamic_shared_bytes),
            max(1, resident_blocks(run, run.registers, self._gpu)),
            *(sample.waves, sample.other_waves, sample.remainder, *offsets),
            *(float(run.factor), run.repeats, self.pointers.add(run.pointers), len(run.pointers)),
            run.params.rstrip(b"\0").hex(),
        )
        return self.runs.add([row])
