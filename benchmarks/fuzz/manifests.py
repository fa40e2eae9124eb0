"""Manifests, through `show` and `estimate`."""

import json
from random import Random

import synth
from benchmarks.fuzz import logs
from benchmarks.fuzz.cases import present
from benchmarks.fuzz.mutation import mutated_json
from synth.proxy.manifest import FILE_NAME
from synth.report.extent import Extent
from synth.report.profile import shown_view

_WORDS = ("loops", "raw", "native")


class Cases(logs.Cases):
    def run(self, random: Random) -> None:
        fields = json.loads(self.manifest_text)
        self.write(f"mini/{FILE_NAME}", mutated_json(random, fields, _WORDS))
        present(shown := synth.show(self.proxy), shown_view(shown, Extent(everything=True)))
        self.estimate(random, self.log)
