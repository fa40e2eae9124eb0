"""PTX: the sample damaged, or given instructions drawn from the opcode table.

What links must link back from its own text, run or fault by name, and give a profile that loads.
"""

import re
from random import Random

from benchmarks.fuzz.cases import Fuzzer, allowance
from benchmarks.fuzz.mutation import mutated_text
from benchmarks.fuzz.samples import GPU, PTX, proxy_files, run_ptx
from synth.errors import SynthError
from synth.profile.file import load_profile, profile_text
from synth.profile.profiler import Profiler
from synth.proxy.synthesis import Settings
from synth.ptx.opcodes import OPCODES
from synth.ptx.special_registers import SPECIAL_BITS
from synth.ptx.types import NARROW_TYPES, TYPES
from synth.timing import Simulator
from tests.emulator import forms

_WORDS = ("//", "/*", "*/", ".entry", ".func", ".reg", ".pred", ".b128", ".v4", "_", "WARP_SZ")
_WORDS += ("08",)
_DECLARED = ".reg .pred %q; .reg .b16 %h; .reg .b32 %w; .reg .b64 %x; mov.b64 %x, %d0;\n"
_PLACE = "ld.param.u32 %r0, [n];\n"
_SCALARS = ("%q", "!%q", "%h", "%w", "%w", "%w", "%x", "%x", "_", "0", "1", "-1", "4", "33", "1.5")
_SCALARS += ("0f7FC00000", "0xFFFFFFFFFFFFFFFF", "text", "dynamic", "buffer", "triangle", "AGAIN")
_BY_BITS = {1: "%q", 8: "%h", 16: "%h", 32: "%w", 64: "%x"}
_TYPES = TYPES | NARROW_TYPES


class Cases(Fuzzer):
    def run(self, random: Random) -> None:
        kernel, roll = random.choice(("gather", "calls")), random.random()
        if roll < 0.5:
            text = mutated_text(random, PTX, _WORDS)
        elif roll < 0.8:
            text = PTX.replace(_PLACE, f"{_PLACE}{_DECLARED}{_instruction(random)}\n")
        else:
            text, kernel = _damaged_form(random), "form"
        self.write("case.ptx", text)
        run_ptx(text, kernel, profiler := Profiler(allowance(3)))
        try:
            profile = profiler.profile("case.ptx", (), "none", GPU.name)
            load_profile(self.write("profile.json", profile_text(profile)))
        except SynthError as error:
            raise AssertionError("it ran, but its profile is refused") from error
        if random.random() < 0.3:
            run_ptx(text, kernel, Simulator(GPU, allowance(30)))
        elif random.random() < 0.15:
            proxy_files(profile, Settings(), allowance(150))


def _instruction(random: Random) -> str:
    name, opcode = random.choice(list(OPCODES.items()))
    known = opcode.modifiers.split()
    modifiers = random.sample(known, min(len(known), random.choice((0, 1, 1, 2, 3))))
    types = random.choices(list(_TYPES), k=random.choice((0, 1, 1, 1, 1, 2)))
    fitting = _BY_BITS[_TYPES[types[0]].bits] if types else "%w"
    count = len(opcode.operands.partition("?")[0].strip("*")) + random.choice((0, 1, 1, 1, 1, 2))
    operands = (fitting if random.random() < 0.7 else _operand(random) for _ in range(count))
    return f"{'.'.join((name, *modifiers, *types))} {', '.join(operands)};"


def _operand(random: Random) -> str:
    scalars = [random.choice(_SCALARS) for _ in range(random.choice((0, 1, 2, 2, 4)))]
    one, special = random.choice(_SCALARS), random.choice(list(SPECIAL_BITS))
    listed, pair = ", ".join(scalars), "|".join([one, *scalars[:1]])
    return random.choice(
        (one, one, special, "[%x]", f"[{one}]", f"{{{listed}}}", f"({listed})", pair)
    )


def _damaged_form(random: Random) -> str:
    """Few random modifiers make a matrix instruction, so these start from a valid one."""
    form = random.choice(random.choice(list(forms.FAMILIES.values())))
    *before, line, stores, ret, end = forms.module(form, threads=8).split("\n")
    if random.random() < 0.7:
        words = re.split(r"(\.\w+)", line)
        at = random.randrange(1, len(words), 2)
        other = random.choice([*_TYPES, *random.choice(list(OPCODES.values())).modifiers.split()])
        words[at] = random.choice(("", f".{other}", f".{other}{words[at]}"))
        line = "".join(words)
    else:
        line = mutated_text(random, line, _SCALARS)
    return "\n".join([*before, line, stores, ret, end])
