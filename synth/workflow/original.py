"""What a proxy's folder knows of the original, and the weighted sum that gives the rest."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from synth.errors import FormatError
from synth.profile.file import load_profile
from synth.profile.schema import KernelProfile, Profile
from synth.proxy.manifest import Manifest, load_manifest
from synth.workflow.results import Totals
from synth.workflow.tally import Latency, Measured, Tally
lazy from synth.proxy.emit import ProxyLaunch


@dataclass(frozen=True)
class Original:
    manifest: Manifest
    profiled: Mapping[str, KernelProfile]
    """Empty if the profile was removed from the folder."""

    @staticmethod
    def of(manifest: Manifest, profile: Profile | None) -> Original:
        is_its = profile and profile.thread_instructions == manifest.original_thread_instructions
        kernels = profile.kernels if profile and is_its else ()
        return Original(manifest, {each.name: each for each in kernels})

    @staticmethod
    def load(folder: Path) -> Original:
        manifest, stored = load_manifest(folder), folder / "profile.json"
        return Original.of(manifest, load_profile(stored) if stored.exists() else None)

    def kernel_of(self, rewritten: str) -> str:
        """A proxy numbers its further rewritings of a kernel, as in `name__2`."""
        if any(each.kernel == rewritten for each in self.manifest.representatives):
            return rewritten
        return re.sub(r"__\d+$", "", rewritten)

    def extrapolate(
        self, printed: Sequence[ProxyLaunch], measured: Sequence[Measured], latency: Latency
    ) -> Totals:
        """Counts that the folder holds exactly take the place of their weighted sums."""
        tally = Tally(latency)
        for line, launch in zip(printed, measured, strict=True):
            if line.weight:
                tally.add(launch, line.weight, self.kernel_of(line.kernel), line.scale)
        if tally.whole.counts["cycles"] < 1:
            raise FormatError(
                f"the weighted cycles of proxy {self.manifest.id} are not positive: on this "
                "machine, its larger runs took no longer than its smaller ones"
            )
        if self.profiled:
            self._take_profile(tally)
        else:
            self._take_manifest(tally)
        tally.whole.launches = self.manifest.original_launches
        tally.whole.counts["thread_instructions"] = self.manifest.original_thread_instructions
        return tally.totals()

    def _take_profile(self, tally: Tally) -> None:
        for name, kernel in self.profiled.items():
            sums = tally.kernels[name]
            sums.launches = kernel.launches
            sums.counts["thread_instructions"] = kernel.thread_instructions
            sums.counts["warp_instructions"] = kernel.warp_instructions
        warp_instructions = sum(each.warp_instructions for each in self.profiled.values())
        tally.whole.counts["warp_instructions"] = warp_instructions

    def _take_manifest(self, tally: Tally) -> None:
        launches: dict[str, float] = defaultdict(float)
        for each in self.manifest.representatives:
            launches[each.kernel] += each.stands_for_launches
        weighted = tally.whole.counts["thread_instructions"]
        for name, sums in tally.kernels.items():
            sums.launches = launches[name]
            share = sums.counts["thread_instructions"] / weighted if weighted > 0 else 0
            sums.counts["thread_instructions"] = share * self.manifest.original_thread_instructions
