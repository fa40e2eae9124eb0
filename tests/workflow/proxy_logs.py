"""A made-up run of the proxy of phases.cu, in which the original takes 5,300 cycles."""

from dataclasses import replace

from tests.external.logs import Launch

FILL, RAISE, TOTAL = "_Z4fillPi", "_Z8raise_byILi3EEvPi", "_Z10fill_totalPi"
CYCLES = 200 + (-10 * 400 + 30 * 300) + 100
_WEIGHTED = [
    (0, Launch("synth_warm_up", 9000, l2=(500, 500), counters={"my_hits": 2_000_000_000})),
    (1, Launch(FILL, 200, counters={"my_hits": 2_000_000_000})),
    (-10, Launch(RAISE, 400, l2=(10, 5), counters={"my_hits": 3})),
    (30, Launch(f"{RAISE}__2", 300, l2=(20, 2), counters={"my_hits": 7})),
    (1, Launch(TOTAL, 100, counters={"my_hits": 1})),
]


def proxy_launches(manifest, *, slower=0, length=None, id=None):
    """With the lines that the proxy prints before each."""
    proxy, launches = f"proxy {id or manifest.id}", []
    opening = f"{proxy} stands for {manifest.original_thread_instructions} thread instructions\n"
    opening += f"{proxy} length {length}\n" if length else ""
    for n, (weight, launch) in enumerate(_WEIGHTED, 1):
        line = f"{proxy} launch {n} kernel {launch.kernel} blocks 2 weight {weight}\n"
        launches.append(replace(launch, before=opening * (n == 1) + line))
    launches[-1] = replace(launches[-1], cycles=100 + slower, lines="PASSED\n")
    return launches
