"""Holds proxy.cu to what stock GPGPU-Sim 4.2 supports. `unsupported` checks any proxy's source."""

import re
from dataclasses import replace

import pytest

from synth.errors import UnsupportedError
from synth.frontend import Toolkit, kernel_registers
from synth.proxy.emit.registers import compile_to_ptx
from synth.ptx.link import link
from synth.ptx.module import Module
from tests.emulator import forms as drawn
from tests.proxy import test_emit_forms as forms
from tests.proxy import test_emit_scripts as scripts

CALLS = """
cudaMalloc cudaMemcpy cudaMemcpyToSymbol cudaMemset cudaDeviceSynchronize cudaGetLastError
cudaGetErrorString cudaGetDeviceProperties cudaOccupancyMaxActiveBlocksPerMultiprocessor
"""
OPCODES = """
abs activemask add and atom bar barrier bfe bfi bra brev clz cnot cos cvt cvta div ex2 exit fma ld
ldu lg2 mad mad24 max membar min mov mul mul24 neg not or popc prmt rcp rem ret rsqrt sad selp set
setp shf shl shr sin slct sqrt st sub vote xor
"""
MODIFIERS = """
b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64 pred v2 v4 global shared local const param to
eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan rn rz rm rp rni rzi rmi rpi ftz sat
approx full wide cc l r clamp wrap uni sync arrive red warp any all ballot gl cta sys volatile
ca cg cs lu cv wb wt nc and or xor cas exch add inc dec min max
f16
"""
SPECIAL_REGISTERS = "tid ntid ctaid nctaid laneid clock"
DIRECTIVES = "reg shared local"

# Supported parts that it cannot take together.
REFUSED = {
    "a third operand of a comparison": r"^setp?\S*\.(and|or|xor)\.",
    "a comparison of untyped bits": r"^setp?\S*\.b(16|32) ",
    "two destinations": r"\|",
    "a negated operand": r"^(?!vote).*!",
    "a literal in a vector": r"\{([^}]*, )?-?\d",
    "a directed rounding": r"^(add|mul)\.r[mp]|^(fma|mad)\.r[mp]\S*f64",
    "the high half of a product": r"^mad\.hi|^mul\.hi\.[us]64",
    "a 64-bit bit field": r"^(bfi|brev)\.b64",
    "a narrow remainder": r"^rem\.[us]16",
    "this atomic": r"^atom\S*\.(f64|b16|(and|or|xor|min|max)\.\w64)",
    "this space": r"^cvta\S*\.(const|param)",
    "this vote": r"^vote\S*\.uni",
    "a late volatile": r"^\w+\.\S+\.volatile",
}


def unsupported(source):
    """Each thing in a proxy.cu that stock GPGPU-Sim cannot run, described."""
    # The host does not make this call on GPGPU-Sim.
    called = set(re.findall(r"\b(cuda[A-Z]\w*)\(", source)) - {"cudaFuncSetAttribute"}
    problems = [f"the call {name}" for name in sorted(called - set(CALLS.split()))]
    for body in re.findall(r'asm volatile\(R"\((.*?)\)"\);', source, re.DOTALL):
        for line in re.findall(r"^\s*(?:@\S+ )?([a-z.].*);$", body, re.MULTILINE):
            problems += [f"{problem} in `{line}`" for problem in _problems(line)]
    return problems


def _problems(line):
    mnemonic, _, operands = line.partition(" ")
    opcode, *modifiers = mnemonic.split(".")
    if not opcode:
        return [f".{name}" for name in modifiers if name not in DIRECTIVES.split()]
    specials = re.findall(r"%(?!never|depth|nowhere)([a-z_]{2,}(?:64)?)\b", operands)
    integers = map(int, re.findall(r"(?<![\w%])-?\d+\b", operands))
    is_wide = re.fullmatch(r"[bus]64", modifiers[-1] if modifiers else "")
    return [
        *([opcode] if opcode not in OPCODES.split() else []),
        *(f".{name}" for name in modifiers if name not in MODIFIERS.split()),
        *(f"%{name}" for name in specials if name not in SPECIAL_REGISTERS.split()),
        *(problem for problem, pattern in REFUSED.items() if re.search(pattern, line)),
        *("a long integer" for each in integers if is_wide and not -(2**31) <= each < 2**31),
    ]


def _source(script):
    return scripts.emit_as_it_is(script)["proxy.cu"]


def test_the_host_and_every_substitute_are_supported():
    assert unsupported(_source(scripts.mixed_script())) == []
    assert unsupported(_source(forms.forms_script(forms.EVERY_FORM, forms.portable))) == []


def test_ptxas_takes_every_substitute():
    source, toolkit = _source(forms.forms_script(forms.EVERY_FORM, forms.portable)), Toolkit.find()
    assert kernel_registers(compile_to_ptx(source, toolkit, scripts.GPU), "forms", toolkit) > 0


@pytest.mark.parametrize("family", ["halves", "conversions", "atomics", "products", "transfers"])
def test_narrow_types_and_matrices_have_supported_substitutes(family):
    bodies = (drawn.module(each).partition("scratch)")[2] for each in drawn.FAMILIES[family])
    opening = drawn.module("").partition("scratch)")[0]
    text = f"{opening} scratch) {{ {' '.join(bodies).replace('ret;', '')} }}"
    kernel = forms.portable(link(Module(text), "form"))
    lines = (str(replace(at, guard=None)).removesuffix(";") for at in kernel.body)
    assert [(line, problem) for line in lines for problem in _problems(line)] == []
    assert kernel_registers(kernel.as_module(), "form", Toolkit.find()) > 0


def test_a_native_proxy_is_refused_for_a_machine_that_lacks_its_instructions():
    script = forms.forms_script("redux.sync.add.u32 r, a, -1")
    with pytest.raises(UnsupportedError, match=r"redux.sync.add.u32, which needs .* 8\.0"):
        scripts.emit_as_it_is(script, capability=(7, 5))


@pytest.mark.parametrize(
    ("form", "problem"),
    [
        ("copysign.f32 r, x, y", "copysign"),
        ("ld.relaxed.gpu.global.u32 r, [M]", ".relaxed"),
        ("mov.u32 r, %smid", "%smid"),
        ("mov.u64 R, %clock64", "%clock64"),
        ("@p setp.lt.and.u32 P, a, b, q", "a third operand"),
        ("add.u64 R, A, 0x100000000", "a long integer"),
    ],
)
def test_the_check_finds_what_was_not_substituted(form, problem):
    assert unsupported(_source(forms.forms_script(form)))[0].startswith(problem)
