"""Runs a fuzzer on one seed after another, and lists the seeds that end in a fault.

python -m benchmarks.fuzz KIND... --seconds 60          from seed 0, for so much CPU time
python -m benchmarks.fuzz KIND... --seconds 600 --csv benchmarks/results/fuzz.csv
python -m benchmarks.fuzz KIND --seed 17 --keep FOLDER  one case, leaving its files

With --csv, a run tries the open faults again and then goes on from the row's last seed, until the
row's totals reach --seconds or --cases.
"""

import argparse
import csv
import math
import sys
import tempfile
from pathlib import Path

from benchmarks.fuzz.cases import KINDS, Outcome, fuzzer_of, run_case
from benchmarks.fuzz.samples import warm_up
from benchmarks.fuzz.supervisor import Supervisor
from benchmarks.references import update_csv

_COUNTS = ("seeds", "cases", "accepted", "refused", "cpu_seconds", "faults")
_SECONDS_PER_ROW = 20


class Campaign:
    def __init__(self, kind: str, table: Path | None, first_seed: int) -> None:
        self.kind, self.table = kind, table
        rows = csv.DictReader(table.read_text().splitlines() if table and table.exists() else ())
        row = next((each for each in rows if each["kind"] == kind), {"seeds": first_seed})
        self.totals: dict[str, float] = {name: int(row.get(name, 0)) for name in _COUNTS}
        self.open = [int(each) for each in row.get("open_faults", "").split()]

    def run(self, folder: Path, seconds: float, cases: float) -> None:
        fuzzer, totals = fuzzer_of(self.kind, folder), self.totals
        with Supervisor(fuzzer) as supervisor:
            for seed in [*self.open]:
                if (outcome := supervisor.run(seed)[0]) is not Outcome.FAULT:
                    totals[outcome.value] += fuzzer.cases
                    self.open.remove(seed)
            saved_at = totals["cpu_seconds"]
            while totals["cpu_seconds"] < seconds and totals["cases"] < cases:
                seed = int(totals["seeds"])
                outcome, spent = supervisor.run(seed)
                totals[outcome.value] += 1 if outcome is Outcome.FAULT else fuzzer.cases
                totals["seeds"] += 1
                totals["cases"] += fuzzer.cases
                totals["cpu_seconds"] += spent
                self.open += [seed] * (outcome is Outcome.FAULT)
                if self.table and totals["cpu_seconds"] > saved_at + _SECONDS_PER_ROW:
                    saved_at = totals["cpu_seconds"]
                    self.report()
        self.report()

    def report(self) -> None:
        row = {name: round(count) for name, count in self.totals.items()}
        row["open_faults"] = " ".join(map(str, self.open))
        if self.table:
            update_csv(self.table, {"kind": self.kind}, row)
        else:
            print(self.kind, *(f"{name}={each}" for name, each in row.items()))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kinds", nargs="+", choices=KINDS, metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--seconds", type=float, default=math.inf, help="of CPU time, for each")
    parser.add_argument("--cases", type=float, default=math.inf)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--csv", type=Path, help="where the totals are kept")
    parser.add_argument("--keep", type=Path, help="run only --seed, in this process and folder")
    options = parser.parse_args()
    warm_up()
    faults = 0
    for kind in options.kinds:
        if options.keep:
            print(run_case(fuzzer_of(kind, options.keep), options.seed).value)
            continue
        campaign = Campaign(kind, options.csv, options.seed)
        with tempfile.TemporaryDirectory(prefix="fuzz-") as folder:
            campaign.run(Path(folder), options.seconds, options.cases)
        faults += len(campaign.open)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
