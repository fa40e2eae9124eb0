"""The paths into which a warp's lanes have parted.

A path is a pc, a mask of lanes and the pc at which it ends. A path that has diverged waits at
the branch's post-dominator, below the paths that hold its lanes.
"""

from synth.emulator.state import READY
from synth.jit import Record, inlined, internal

PC, MASK, JOIN, STATUS = range(4)
RUNNABLE, AT_BARRIER, AT_COLLECTIVE = range(3)
NO_JOIN = -1


@inlined
def push(warp: Record, pc: int, mask: int, join: int) -> None:
    if pc != join:
        path = warp.paths[warp.path_count]
        path[PC], path[MASK], path[JOIN], path[STATUS] = pc, mask, join, RUNNABLE
        warp.path_count += 1


@inlined
def remove(warp: Record, index: int) -> None:
    warp.path_count -= 1
    for each in range(index, warp.path_count):
        for column in range(4):
            warp.paths[each, column] = warp.paths[each + 1, column]


@inlined
def topmost(warp: Record, status: int, below: int) -> int:
    """The highest path under `below` that has this status and waits for no other, or -1."""
    covered = 0
    for index in range(warp.path_count - 1, -1, -1):
        path = warp.paths[index]
        if index < below and path[STATUS] == status and not path[MASK] & covered:
            return index
        covered |= path[MASK]
    return -1


@internal
def choose(warp: Record) -> bool:
    """Picks the path to run next. False if every lane is at a barrier or has ended."""
    while True:
        warp.path = topmost(warp, RUNNABLE, warp.path_count)
        if warp.path < 0:
            # The lanes that a collective named are not coming.
            warp.path = topmost(warp, AT_COLLECTIVE, warp.path_count)
            if warp.path < 0:
                return False
            warp.paths[warp.path, STATUS] = RUNNABLE
            warp.cleared = 1
            return True
        if warp.paths[warp.path, PC] != warp.paths[warp.path, JOIN]:
            return True
        remove(warp, warp.path)


@inlined
def diverge(warp: Record, taken: int, target: int, join: int) -> None:
    path = warp.paths[warp.path]
    after, mask = path[PC] + 1, path[MASK]
    if join == path[JOIN] or join == NO_JOIN:
        join = path[JOIN]
        remove(warp, warp.path)
    else:
        path[PC] = join
    push(warp, after, mask & ~taken, join)
    push(warp, target, taken, join)


@inlined
def retire_lanes(warp: Record, lanes: int) -> None:
    warp.live &= ~lanes
    for index in range(warp.path_count - 1, -1, -1):
        warp.paths[index, MASK] &= ~lanes
        if not warp.paths[index, MASK]:
            remove(warp, index)


@internal
def scatter(warp: Record) -> None:
    """Lets lanes that wait to reconverge go on alone, since a spinning lane may wait for them."""
    covered = 0
    for index in range(warp.path_count - 1, -1, -1):
        path = warp.paths[index]
        own = path[MASK] & ~covered
        covered |= path[MASK]
        path[MASK], path[JOIN] = own, NO_JOIN
        if not own:
            remove(warp, index)
    warp.scattered = 1


@internal
def merge(warp: Record, status: int) -> None:
    """Joins the paths with this status that are at one place, and makes those runnable."""
    for low in range(warp.path_count - 2, -1, -1):
        for high in range(low + 1, warp.path_count):
            a, b = warp.paths[low], warp.paths[high]
            if a[STATUS] == b[STATUS] == status and a[PC] == b[PC] and a[JOIN] == b[JOIN]:
                b[MASK] |= a[MASK]
                b[STATUS] = status if status == AT_BARRIER else RUNNABLE
                remove(warp, low)
                break
    if warp.path_count == 1:
        warp.scattered = 0


@inlined
def leave_barrier(warp: Record) -> None:
    if warp.path_count > 1:
        merge(warp, AT_BARRIER)
    for index in range(warp.path_count):
        warp.paths[index, STATUS] = RUNNABLE
    choose(warp)
    warp.state, warp.barrier_lanes = READY, 0
