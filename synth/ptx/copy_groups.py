"""Which asynchronous copies a wait is for, as far as the code alone says."""

from collections import defaultdict
from collections.abc import Sequence

lazy import networkx as nx

from synth.ptx.syntax import Imm, Instruction, Label

_WAITS = ("cp.async.wait_group", "cp.async.wait_all", "cp.async.mbarrier.arrive")


def awaited_copies(statements: Sequence[Instruction | Label]) -> dict[int, list[int]]:
    """By each wait's place, those of the copies whose latest run has surely ended after it.

    The nearest comes first. It began last, so it is the one that holds the warp up.
    """
    places = defaultdict(list)
    for place, at in enumerate(statements):
        places[at.opcode if isinstance(at, Instruction) else at].append(place)
    # A commit outweighs any number of other steps back.
    commit = len(statements)
    earlier: nx.DiGraph[int] = nx.DiGraph()
    earlier.add_nodes_from(range(len(statements)))
    for place, at in enumerate(statements):
        following = [place + 1]
        if isinstance(at, Instruction) and at.opcode in ("bra", "ret", "exit", "trap"):
            targets = places[Label(str(at.operands[0]))] if at.opcode == "bra" else []
            following = following * bool(at.guard) + targets
        commits = isinstance(at, Instruction) and at.opcode == "cp.async.commit_group"
        earlier.add_edges_from(
            ((each, place) for each in following), weight=commit if commits else 1
        )
    awaited = {}
    for place in (each for opcode in _WAITS for each in places[opcode]):
        at, ages = statements[place], nx.single_source_dijkstra_path_length(earlier, place)
        excused = at.operands[0] if isinstance(at, Instruction) and at.operands else None
        least = (excused.value + 1) * commit if isinstance(excused, Imm) else 0
        ended = (each for each in places["cp.async"] if ages.get(each, -1) >= least)
        awaited[place] = sorted(ended, key=ages.__getitem__)
    return awaited
