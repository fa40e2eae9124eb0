"""The YAML files that `estimate --stats` takes."""

from random import Random

import yaml

from benchmarks.fuzz import logs
from benchmarks.fuzz.mutation import mutated_text, mutated_tree

_WORDS = ("&a ", "*a", "<<: ", "? ", "!!int ", "!!set ", "2026-13-45", "(?P<n>", "(?i)", r"\9")
_WORDS += ("{9",)


class Cases(logs.Cases):
    def run(self, random: Random) -> None:
        if random.random() < 0.5:
            text = yaml.safe_dump(mutated_tree(random, logs.STATISTICS, _WORDS))
        else:
            text = mutated_text(random, yaml.safe_dump(logs.STATISTICS), _WORDS)
        self.write("stats.yml", text)
        self.estimate(random, self.log)
