"""Text that is past a limit, or that no compiler emits, is refused by name."""

import pytest

from synth.errors import PtxError, UnsupportedError
from synth.ptx.link import link
from synth.ptx.module import Module


def chain_of_calls(depth):
    return "".join(f".func f{n}() {{ {f'call f{n - 1};' * bool(n)} ret; }}" for n in range(depth))


@pytest.mark.parametrize(
    ("body", "before", "cause"),
    [
        ("{" * 5000 + "}" * 5000, "", "nested over 100 deep"),
        ("call f499;", chain_of_calls(500), "nested over 100 deep"),
        (".reg .v2 .b32 v<4000000000>;", "", "v has over 65,536 registers"),
        (f"mov.b64 d0, {2**64};", "", "has over 64 bits"),
        (f"mov.b32 r{'1' * 5000}, 0;", "", "is not declared"),
        (".shared .b8 s[65536][65536][2];", "", "s has over 4 GiB"),
        (".local .align 3 .b8 s[4];", "", "not a power of two"),
        (".local .pred s;", "", "only a register can be"),
        ("\nmov.b32 r², 0;", "", r"line 4: the character '\\xb2' is not ASCII"),
        ("/* " * 100_000, "", "line 3: a comment never ends"),
    ],
    ids=lambda each: each[:20],
)
def test_refused(linked, body, before, cause):
    with pytest.raises((PtxError, UnsupportedError), match=cause):
        linked(body, before)


def test_deep_nesting_within_the_limit_links(linked):
    assert len(linked("call f98;", chain_of_calls(99)).body) > 99


@pytest.mark.parametrize("name", ["é.cu", r"\303\251.cu"])
def test_comments_and_file_names_may_have_accents(linked, name):
    kernel = linked("// é\n /* ü */ .loc 1 7 0\n ret;", f'.file 1 "{name}"\n')
    assert kernel.body[0].where == "é.cu:7"


@pytest.mark.parametrize(
    ("header", "cause"),
    [("k.a::b()", "k.a::b is not a name"), ("k(.param .b8 p[70000])", "bytes of parameters")],
)
def test_a_kernels_header(header, cause):
    with pytest.raises(PtxError, match=cause):
        link(Module(f".entry {header} {{ ret; }}"), "k")
