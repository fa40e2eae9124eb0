"""Finished jobs, each under the hash of its inputs. Any number of processes may share them."""

import contextlib
import json
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from synth.leftovers import scratch_folder


class Record(NamedTuple):
    result: dict[str, Any]
    cpu_seconds: float
    has_files: bool


@dataclass(frozen=True)
class Store:
    folder: Path

    def files(self, key: str) -> Path:
        return self.folder / key

    def log(self, key: str) -> Path:
        return self.folder / f"{key}.log"

    def get(self, key: str) -> Record | None:
        """What a power cut damaged, or a user deleted in part, is taken as not done."""
        try:
            record = Record(**json.loads((self.folder / f"{key}.json").read_bytes()))
        except OSError, ValueError, TypeError:
            return None
        return None if record.has_files and not self.files(key).is_dir() else record

    def put(self, key: str, record: Record) -> None:
        # A process id would not do, as workers on other hosts write here too.
        staged = self.folder / f".{key}.{uuid.uuid4().hex}"
        try:
            staged.write_text(json.dumps(record._asdict()))
            staged.replace(self.folder / f"{key}.json")
        finally:
            staged.unlink(missing_ok=True)

    @contextlib.contextmanager
    def new_files(self, key: str) -> Iterator[Path]:
        """A folder that becomes the job's if the context ends well."""
        with scratch_folder(self.folder) as scratch:
            (staged := scratch / key).mkdir()
            yield staged
            # A Dask worker may have finished it for a study that was killed. Others may be reading.
            if not self.get(key):
                shutil.rmtree(self.files(key), ignore_errors=True)
                staged.rename(self.files(key))
