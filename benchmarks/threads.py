"""Times the built-in simulator on one thread and on two, in turns, and checks that they agree.

python benchmarks/threads.py [NAME...] [--group GROUP] [--programs FOLDER]
"""

import statistics
import time

from references import chooser, is_chosen, read_references, replayer

_TURNS = 5


def main() -> None:
    options = chooser(__doc__).parse_args()
    print("name one_thread_seconds two_threads_seconds ratio")
    for reference in read_references():
        if not (reference.cycles and is_chosen(reference, options)):
            continue
        seconds: dict[int, list[float]] = {1: [], 2: []}
        results = []
        with replayer(reference, options.programs) as replay:
            for threads in [*seconds] * _TURNS:
                started = time.perf_counter()
                results.append(replay(threads))
                seconds[threads].append(time.perf_counter() - started)
        if any(each != results[0] for each in results):
            raise SystemExit(f"{reference.name}: the runs differ")
        one, two = map(statistics.median, seconds.values())
        print(f"{reference.name} {one:.2f} {two:.2f} {one / two:.2f}", flush=True)


if __name__ == "__main__":
    main()
