"""One measurement for `speed.py`, in a process of its own. It imports little, to add little."""

import json
import os
import resource
import sys
import time


def cpu_seconds() -> tuple[float, float]:
    """This process's, and those of its ended children: compilers, and the host program."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    own, children = (each.ru_utime + each.ru_stime for each in usages)
    return own, children


def peak_mib() -> int:
    # `ru_maxrss` would begin at the peak of the process that started this one.
    with open("/proc/self/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) >> 10


def run_command(words: list[str]) -> None:
    from synth.cli import main

    sys.argv[1:] = words
    try:
        main()
    except SystemExit as ending:
        # Status 3 is a proxy that misses its bound, which takes its time like any other.
        if ending.code not in (0, 3):
            raise


def main() -> None:
    job, before = json.loads(sys.argv[1]), (0.0, 0.0)
    started = job["started"]
    if "words" in job:
        run_command(job["words"])
    for folder, call, args, keywords in job.get("calls", ()):
        import synth

        os.chdir(folder)
        before, started = cpu_seconds(), time.monotonic()
        getattr(synth, call)(*args, **keywords)
    own, children = (now - then for now, then in zip(cpu_seconds(), before, strict=True))
    figures = {
        "seconds": round(time.monotonic() - started, 2),
        "cpu_seconds": round(own + children, 2),
        "of_which_children": round(children, 2),
        "peak_mib": peak_mib(),
    }
    print(f"\n{json.dumps(figures)}", file=sys.stderr)


if __name__ == "__main__":
    main()
