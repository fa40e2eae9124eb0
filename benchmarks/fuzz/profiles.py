"""Profiles. One that loads must show, predict, share a GPU and give a proxy."""

import json
from pathlib import Path
from random import Random

import synth
from benchmarks.fuzz.cases import Fuzzer, allowance, present
from benchmarks.fuzz.mutation import mutated_json
from benchmarks.fuzz.samples import GPU, MODELS, proxy_files, sample_profile
from synth.profile.file import load_profile, profile_text
from synth.proxy.synthesis import Settings
from synth.report.coruns import corun_view
from synth.report.extent import Extent
from synth.report.predictions import predicted_view
from synth.report.profile import shown_view

_WORDS = ("launch", "block", "warp", "thread", "gather", "calls", "ret;", "L0:", "bra L0;", "trap;")
_LARGE = ("saxpy.json", "stencil.json", "histogram.json")
"""A proxy of one of these takes seconds, so they go only through the other commands."""
_BUNDLED = Path(__file__).parents[2] / "profiles"


class Cases(Fuzzer):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        made = [sample_profile("gather"), sample_profile("gather", keep_data=True)]
        made.append(sample_profile("calls", "gather"))
        self.small = [json.loads(profile_text(each)) for each in made]
        self.large = [json.loads((_BUNDLED / each).read_text()) for each in _LARGE]

    def run(self, random: Random) -> None:
        fields = random.choice(self.small + self.large)
        path = self.write("profile.json", mutated_json(random, fields, _WORDS))
        profile, roll = load_profile(path), random.random()
        if roll < 0.2:
            present(shown := synth.show(profile), shown_view(shown, Extent(True, True)))
        elif roll < 0.21:
            synth.write_report(profile, self.folder / "report.html", gpu=GPU)
        elif roll < 0.3:
            present(shared := synth.corun([profile, profile], gpu=GPU), corun_view(shared, False))
        elif roll < 0.6 or fields in self.large:
            predicted = synth.predict(profile, gpu=GPU, model=random.choice(MODELS))
            present(predicted, predicted_view(predicted, True))
        else:
            settings = random.choice((Settings(), Settings(), Settings("loops", trip_factor=3)))
            proxy_files(profile, settings, allowance(150))
