"""Turns a profile's launches into runs: each kernel rewritten once, its pointers in the arena."""

import struct
from collections.abc import Sequence

from synth.gpus import Gpu
from synth.profile.schema import Call, Profile, Stratum
from synth.proxy.layout import Layout
from synth.proxy.rewrite import Changes, Variant, rewrite
from synth.proxy.rewrite.anatomy import Anatomy
from synth.proxy.rewrite.draws import ADDRESS
from synth.proxy.rewrite.one_sm import QUEUE
from synth.proxy.rewrite.stagger import NAP, nap
from synth.proxy.rewrite.trips import DROP
from synth.proxy.script import Run
from synth.ptx.portable import Target


class Workshop:
    """What all the specimens of one profile share."""

    def __init__(
        self, profile: Profile, gpu: Gpu, target: Target = "stock", panel: Sequence[Gpu] = ()
    ) -> None:
        """`panel` holds the machines that the caller asked to have checked."""
        self.panel = panel
        self.profile, self.gpu, self._target = profile, gpu, target
        # Twice the capacity displaces all else, whatever the replacement policy.
        self.layout = Layout(profile, 2 * gpu.l2.size)
        self.anatomies = [Anatomy(each) for each in profile.kernels]
        self._variants: dict[tuple[int, str], Variant] = {}
        self._plain: dict[int, Variant] = {}

    def variant(
        self, call: Call, stratum: Stratum | None, changes: Changes, native: bool = False
    ) -> Variant:
        """Rewritings that come out the same are one kernel."""
        anatomy = self.anatomies[call.kernel]
        target = "native" if native else self._target
        made = rewrite(anatomy, call, stratum, changes, target, self.gpu.units)
        text = made.kernel.as_module() + repr(made.knobs)
        return self._variants.setdefault((call.kernel, text), made)

    def repeat(self, call: Call) -> Run:
        """An earlier launch, as it was."""
        if call.kernel not in self._plain:
            self._plain[call.kernel] = self.variant(call, None, Changes())
        return self.run(call, self._plain[call.kernel])

    def run(self, call: Call, variant: Variant, keep: float = 1.0, stagger: int = 0) -> Run:
        size = variant.kernel.param_bytes
        params = bytearray(bytes.fromhex(call.params).ljust(size, b"\0")[:size])
        pointers = [
            (each.param_offset, self.layout.offset(each.buffer) + each.offset)
            for each in call.pointers
        ]
        for name, offset in variant.knobs.items():
            if name.startswith(ADDRESS):
                pointers.append((offset, self.layout.offset(int(name.removeprefix(ADDRESS)))))
            elif name == QUEUE:
                pointers.append((offset, self.layout.unused_word))
            elif name == NAP:
                struct.pack_into("<I", params, offset, nap(stagger))
            elif name == DROP:
                struct.pack_into("<I", params, offset, min(int((1 - keep) * 2**32), 2**32 - 1))
        return Run(
            variant.kernel,
            self.profile.kernels[call.kernel].registers,
            call.grid,
            call.block,
            call.dynamic_shared_bytes,
            bytes(params),
            tuple(pointers),
        )
