"""A job: a task, the jobs whose files it needs, and the hash under which its result is kept."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from synth.study.inputs import package_digest
from synth.study.store import Record, Store
from synth.workflow.study_results import Status


class Task(Protocol):
    is_brief: ClassVar[bool]
    """Whether it takes milliseconds and prints nothing. Such tasks are sent out in batches."""

    @property
    def identity(self) -> object:
        """Whatever decides its result, in values that JSON has."""

    @property
    def needs(self) -> tuple[str, ...]: ...

    def run(self, store: Store, key: str) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Job:
    key: str
    label: str
    task: Task
    timeout: float | None

    @staticmethod
    def of(task: Task, label: str, timeout: float | None) -> Job:
        inputs = [package_digest(), type(task).__name__, task.identity, task.needs]
        key = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:32]
        return Job(key, label, task, timeout)


class Ending(NamedTuple):
    status: Status
    record: Record | None = None
    error: str | None = None
