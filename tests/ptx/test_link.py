import pytest

from synth.errors import PtxError, UnsupportedError
from synth.ptx.kernel import RegisterPool, assemble
from synth.ptx.link import link
from synth.ptx.module import Module
from synth.ptx.syntax import Address, Imm, Label, Sym, Variable, instruction

TWICE = """.func (.param .u32 y) twice(.param .u32 x) { .reg .b32 r; .local .u32 spare;
    ld.param.u32 r, [x]; add.u32 r, r, r; st.local.u32 [spare], r; st.param.u32 [y], r; ret; }"""
CALL = """{ .param .u32 x, y; st.param.u32 [x], r0; call (y), twice, (x); ld.param.u32 r0, [y]; }"""


def test_inlined_arguments_stay_in_registers(linked):
    kernel = linked(CALL, TWICE)
    opcodes = [each.opcode for each in kernel.body]
    assert opcodes == ["mov", "bra", "mov", "add", "st", "mov", "bra", "mov", "ret"]


def test_copies_of_a_function_share_its_variables_and_no_others(linked):
    kernel = linked(f".local .u32 spare; st.local.u32 [spare], 1; {CALL} {CALL}", TWICE)
    assert [each.offset for each in kernel.variables] == [0, 4]


def test_an_inner_block_hides_an_outer_name(linked):
    kernel = linked("mov.u32 r0, 1; { .reg .b32 r0; mov.u32 r0, 2; } mov.u32 r0, 3;")
    first, inner, last = (each.writes for each in kernel.body[:3])
    assert first == last != inner


def test_a_label_never_takes_a_variable_s_name(linked):
    kernel = linked("A: ld.u32 r0, [L0]; B: @p0 bra A; @p1 bra B;", ".global .u32 L0;")
    assert link(Module(kernel.as_module()), "k").body == kernel.body


def test_an_assembled_kernel_survives_being_stored_as_text():
    pool = RegisterPool()
    pool.new(16)
    word, flag = pool.new(32), pool.new(1)
    variables = [
        Variable("dynamic", "shared", 0, 4),
        Variable("frame", "local", 6, 2, element="u16"),
        Variable("unused", "shared", 100, 4, element="f32"),
        Variable("tile", "shared", 8, 8, element="f64"),
        Variable("table", "const", 12, 4),
    ]
    statements = [
        Label("L7"),
        instruction("ld.const.u32", word, Address(Sym("table"), 4)),
        instruction("st.shared.u32", Address(Imm(8), -4), word),
        instruction("add.u32", word, Sym("tile", 4), Sym("dynamic")),
        instruction("bra", Sym("L7"), guard=flag),
    ]
    params = [Variable("tag", "param", 1, 1), Variable("pair", "param", 16, 8, element="u64")]
    kernel = assemble("k", params, variables, pool, statements)
    again = link(Module(kernel.as_module()), "k")
    for part in ("body", "labels", "params", "variables", "registers"):
        assert getattr(again, part) == getattr(kernel, part)
    assert again.as_module() == kernel.as_module()


def test_new_registers_never_collide():
    pool = RegisterPool({"%r2": 32, "%r3": 32})
    assert {pool.new(32).name for _ in range(3)} == {"%r4", "%r5", "%r6"}


def test_a_header_s_code_is_placed_at_the_line_that_called_it(linked):
    files = '.file 1 "/home/main.cu"\n.file 2 "/cuda/include/atomics.hpp"\n'
    body = ".loc 1 12 3\n.loc 2 107 3, function_name $L, inlined_at 1 12 3\nmov.u32 r0, 1;"
    assert linked(body, files).body[0].where == "main.cu:12"


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("frob.u32 r0;", "frob.u32 is not supported"),
        ("div.f16 r0, r0, r0;", "because of .f16"),
        ("wgmma.fence.sync.aligned;", "warpgroup instructions"),
        ("cp.async.bulk.commit_group;", "Hopper's bulk copies"),
        ("mov.u32 r0, %cluster_ctarank;", "clusters"),
        ("cp.async.ca.shared.global [r0], [d0], 5;", "is not supported"),
        ("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {r0, r0}, {r0}, {r0, r0};", "mma"),
        ("wmma.load.a.sync.aligned.row.f16 {r0}, [d0];", "wmma.load"),
        ("and.f32 r0, r0, r0;", "and.f32 is not supported"),
        ("sqrt.u32 r0, r0;", "sqrt.u32 is not supported"),
        ("add.pred p0, p0, p0;", "add.pred is not supported"),
        ("mul.wide.u64 d0, d0, d0;", "mul.wide.u64 is not supported"),
        ("setp.u32 p0, r0, r0;", "setp.u32 is not supported"),
        ("atom.global.cas.b32 r0, [d0], 1;", "is not supported"),
        ("st.param.u32 [n], 1;", "st.param.u32 is not supported"),
        ("add r0, r0, r0;", "without a type"),
        ("add.u32 r0, r0;", "malformed"),
        ("add.u32 {r0, r1}, r0, r0;", "malformed"),
        ("add.u32 1, r0, r0;", "malformed"),
        ("add.u32 r0, !r0, 1;", "malformed"),
        ("sqrt.rn.f32 p0, r0;", "malformed"),
        ("selp.u32 r0, r0, r0, r0;", "malformed"),
        ("bar.popc 0;", "bar.popc is not supported"),
        ("rcp.u64 d0, d0;", "rcp.u64 is not supported"),
        ("shfl.idx.b64 d0, d0, 0, 31;", "shfl.idx.b64 is not supported"),
        ("@r0 ret;", "malformed"),
        ("bra r0;", "malformed"),
        ("bra;", "malformed"),
        ("ld.global.v2.u32 r0, [d0];", "malformed"),
        ("ld.global.u32 r0, d0;", "malformed"),
        ("ld.param.u64 d0, [n];", "malformed"),
        ("mov.u32 r8, 1;", "r8 is not declared"),
        ("mov.u32 r0, r1+1;", r"the expression r1\+1 is not supported"),
        ("call;", "names no function"),
        ("call elsewhere;", "elsewhere is not defined"),
    ],
)
def test_refusals_name_the_kernel_and_line(linked, statement, message):
    with pytest.raises(UnsupportedError, match=f"kernel k, PTX line 3 .*{message}"):
        linked(statement, ".extern .func elsewhere();")


@pytest.mark.parametrize(
    ("body", "message"), [("mov.u32 r0,, 1;", "line 3: cannot parse"), ("{", "never ends")]
)
def test_syntax_errors(linked, body, message):
    with pytest.raises(PtxError, match=message):
        linked(body)


def test_a_kernel_that_cannot_be_parsed_spares_the_others():
    module = Module(".entry bad() { ?! } .entry good() { ret; }")
    assert len(link(module, "good").body) == 1
    with pytest.raises(PtxError, match="kernel bad"):
        link(module, "bad")
    with pytest.raises(PtxError, match="no kernel named ugly"):
        link(module, "ugly")
