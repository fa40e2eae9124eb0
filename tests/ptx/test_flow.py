import networkx as nx

from synth.ptx.dataflow import Dataflow
from synth.ptx.dominators import immediate_dominators
from synth.ptx.flow import EXIT, Flow
from synth.ptx.liveness import live_registers


def test_dominators_agree_with_networkx():
    for seed in range(300):
        graph = nx.gnm_random_graph(25, 25 + seed % 40, seed, directed=True)
        assert immediate_dominators(graph, 0) == nx.immediate_dominators(graph, 0)


def test_nested_loops(linked):
    flow = Flow(
        linked("""mov.u32 r0, 0; OUTER: mov.u32 r1, 0; INNER: @p0 bra END; @p1 bra INNER;
        @p2 bra OUTER; END: ret;""")
    )
    outer, inner = flow.loops
    assert (outer.header, outer.blocks, outer.entries) == (1, {1, 2, 3, 4}, [(0, 1)])
    assert (inner.blocks, inner.latches, inner.parent) == ({2, 3}, [3], outer)
    assert sorted(inner.exits) == [(2, 5), (3, 4)]
    assert flow.dominates(2, 5)
    assert not flow.dominates(3, 5)


def test_a_backward_jump_need_not_be_a_loop(linked):
    assert not Flow(linked("bra B; A: ret; B: bra A;")).loops


def test_reconvergence_ignores_a_trap_but_not_a_return(linked):
    body = "@p0 bra JOIN; @p1 {}; mov.u32 r0, 1; JOIN: ret;"
    assert Flow(linked(body.format("trap"))).reconvergence(0) == 3
    assert Flow(linked(body.format("ret"))).reconvergence(0) == EXIT


def test_steering_and_taint(linked):
    kernel = linked("""ld.param.u64 d0, [in]; ld.global.u32 r0, [d0]; ld.volatile.u32 r1, [d0];
        st.shared.u32 [0], r1; ld.shared.u32 r2, [0]; setp.eq.u32 p0, r2, 0; @p0 ret;""")
    flow = Dataflow(kernel)
    assert [pc for pc in range(7) if flow.steers(pc)] == [0, 2, 4, 5]
    assert flow.tainted - {"shared"} == {kernel.body[pc].writes[0] for pc in (1, 2, 4, 5)}
    assert [pc for pc in range(7) if flow.polls(pc)] == [2]


def test_a_guarded_write_or_a_later_trip_keeps_a_register_live(linked):
    kernel = linked("""L0: add.u32 r0, r1, 1; @p0 bra L1;
        L1: mov.u32 r2, 1; @p0 mov.u32 r3, 1; st.shared.u32 [r2], r3; bra L0;""")
    expected = {*kernel.body[0].reads, *kernel.body[3].writes, kernel.body[1].guard.name}
    assert set(live_registers(kernel.statements())["L1"]) == expected
