"""Machines as TOML and as `--set`. One that loads must print, predict and simulate."""

from random import Random

import synth
from benchmarks.fuzz.cases import Fuzzer, allowance, present
from benchmarks.fuzz.mutation import mutated_text, mutated_toml, some
from benchmarks.fuzz.samples import GPU, MODELS, PTX, run_ptx, sample_profile
from synth.gpus import Gpu, load_description, parse_settings
from synth.gpus.machine import nested
from synth.gpus.values import as_text
from synth.report.machines import described_view
from synth.report.predictions import predicted_view
from synth.timing import Simulator

_WORDS = ("base", "rtx2060", "sources", "none", "1.5MiB", "2GHz", "ipoly", "xor", "fifo", "lrr")
_PARAMETERS = {key: each for key, each in GPU.parameters().items() if each is not None}
_WHOLE = nested(_PARAMETERS) | {"summary": "small", "sources": {"l2": "a manual"}}
_DERIVED = {
    "base": "rtx2060",
    "sm": {"count": 4},
    "l2.size": "1MiB",
    "estimates": {"sm": "guess"},
}


class Cases(Fuzzer):
    def run(self, random: Random) -> None:
        if random.random() < 0.5:
            keys = (random.choice(list(_PARAMETERS)) for _ in some(random))
            settings = [_setting(random, each) for each in keys]
            self.write("settings", "\n".join(settings))
            gpu = GPU.changed(parse_settings(settings))
        else:
            text = mutated_toml(random, random.choice((_WHOLE, _WHOLE, _DERIVED)), _WORDS)
            gpu = load_description(self.write("machine.toml", text)).gpu
        use(random, gpu)


def _setting(random: Random, key: str) -> str:
    value = as_text(key, _PARAMETERS[key])
    if random.random() < 0.2:
        return mutated_text(random, f"{key}={value}", _WORDS)
    return f"{key}={mutated_text(random, value, _WORDS)}"


def use(random: Random, gpu: Gpu) -> None:
    profile = sample_profile("gather")
    match random.randrange(5):
        case 0:
            present(described := synth.describe_gpu(gpu), described_view(described))
        case 1 | 2:
            predicted = synth.predict(profile, gpu=gpu, model=random.choice(MODELS))
            present(predicted, predicted_view(predicted, True))
        case _:
            run_ptx(PTX, "gather", Simulator(gpu, allowance(30)), grid=5, gpu=gpu)
