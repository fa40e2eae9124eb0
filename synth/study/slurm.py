"""A Dask cluster whose workers are Slurm jobs."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from typing import Any

from dask_jobqueue.slurm import SLURMCluster, SLURMJob
from distributed.deploy.spec import ProcessInterface

from synth.errors import ToolError, UsageError

_DEFAULTS = {"cores": 1, "memory": "4GB", "job_name": "synth-study"}
_NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


class _Job(SLURMJob):  # type: ignore[misc]
    """Keeps sbatch's refusal. If one is raised, Dask logs a traceback and then fails to close."""

    refusal: str | None = None

    async def start(self) -> None:
        try:
            await super().start()
        except (RuntimeError, ValueError) as error:
            self.refusal = str(error).rpartition("stderr:\n")[2].strip()
            await ProcessInterface.start(self)

    async def close(self) -> None:
        await super().close()
        await ProcessInterface.close(self)


@contextlib.contextmanager
def slurm_cluster(table: Mapping[str, Any], count: int) -> Iterator[Any]:
    """`table` holds arguments of SLURMCluster, and `count` is of Slurm's jobs."""
    if not shutil.which("sbatch"):
        raise ToolError("sbatch is not on the PATH; run the study on a login node of the cluster")
    options: dict[str, Any] = {**_DEFAULTS, **table}
    try:
        options["scheduler_options"] = _NO_DASHBOARD | options.get("scheduler_options", {})
        cluster = SLURMCluster(job_cls=_Job, **options)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UsageError(f"[slurm]: {error}") from None

    async def submit() -> None:
        cluster.scale(jobs=count)
        await cluster

    with cluster:
        cluster.sync(submit)
        if refusals := [job.refusal for job in cluster.workers.values() if job.refusal is not None]:
            raise ToolError(f"Slurm refused a job: {refusals[0]}")
        # This replaces those that reach their wall time.
        cluster.adapt(minimum_jobs=count, maximum_jobs=count)
        yield cluster
