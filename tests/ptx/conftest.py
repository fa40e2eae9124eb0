import pytest

from synth.ptx.link import link
from synth.ptx.module import Module


@pytest.fixture
def linked():
    """Links statements as the body of a kernel, which begins on line 3."""

    def linked(body, before=""):
        text = f"""{before} .entry k(.param .u64 in, .param .u32 n) {{
            .reg .pred p<4>; .reg .b32 r<8>; .reg .b64 d<4>;
            {body} }}"""
        return link(Module(text), "k")

    return linked
