"""Measures the analytical models. Only --record needs GPGPU-Sim.

python benchmarks/models.py [NAME...] [--part PART] [--group GROUP] [--programs FOLDER] [--csv DIR]

NAME and --programs choose the rows of the part `accuracy`, and --group those of co-runs too.
"""

import re
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from model_accuracy import accuracy
from model_coruns import best, slowdowns
from model_curves import curves, record_curves
from references import chooser, write_csv

import synth
from synth.gpus import load_gpu
from synth.profile.file import load_profile

_ROOT = Path(__file__).resolve().parents[1]
_MACHINES = 1000


def bottlenecks() -> list[dict[str, object]]:
    source, rows = _ROOT / "benchmarks" / "bottlenecks.cu", []
    with tempfile.TemporaryDirectory(prefix="synth-") as folder:
        synth.cc([str(source), "-o", program := f"{folder}/bottlenecks"])
        for wanted in re.findall(r'is\("(.+?)"\)', source.read_text()):
            found = synth.predict(synth.profile_program(program, args=[wanted]).profile)
            rows.append({"built_for": wanted, "named": f"{found.bottleneck} {found.limit}"})
            print(f"{wanted:20}{rows[-1]['named']}", flush=True)
    print(f"{sum(each['built_for'] == each['named'] for each in rows)} of {len(rows)} named")
    return rows


def speed() -> list[dict[str, object]]:
    """CPU time. A first prediction works out what later ones of that profile share."""
    rows, gpu, paths = [], load_gpu(), sorted((_ROOT / "profiles").glob("*.json"))
    synth.predict(_ROOT / "profiles" / "spmv.json")
    for path in paths:
        profile, row = load_profile(path), {"name": path.stem}
        for column, model in ("first", "latency-gap"), ("next", "latency-gap"), ("mwp", "mwp-cwp"):
            started = time.process_time()
            synth.predict(profile, gpu=gpu, model=model)
            row[f"{column}_ms"] = round(
                (time.process_time() - started) * 1e3 / len(profile.kernels)
            )
        rows.append(row)
        print(row)
    for column in "first_ms", "next_ms", "mwp_ms":
        each = [row[column] for row in rows]
        print(f"{column} a kernel: median {statistics.median(each)}, most {max(each)}")

    profile, random = (
        load_profile(_ROOT / "profiles" / "matmul_tiled.json"),
        np.random.default_rng(1),
    )
    started = time.process_time()
    for sms, l2_mib, latency in random.integers((4, 1, 2), (129, 17, 17), (_MACHINES, 3)).tolist():
        changes = {"sm.count": sms, "l2.size": l2_mib << 20, "units.fp32.mad.latency": latency}
        synth.predict(profile, gpu=gpu.changed(changes))
    print(f"matmul_tiled on {_MACHINES:,} machines: {time.process_time() - started:.1f} s")
    return rows


def main() -> None:
    parts = {
        "accuracy": lambda: accuracy(options),
        "bottlenecks": bottlenecks,
        "speed": speed,
        "curves": curves,
        "slowdowns": lambda: slowdowns(options.group),
        "best": lambda: best(options.group),
    }
    parser = chooser(__doc__)
    parser.add_argument("--part", action="append", choices=parts)
    parser.add_argument("--csv", type=Path, metavar="DIR", help="writes models_PART.csv there")
    parser.add_argument("--record", action="store_true", help="runs GPGPU-Sim for the curves first")
    options = parser.parse_args()
    if options.record:
        record_curves()
    for name in options.part or parts:
        print(f"\n{name}")
        rows = parts[name]()
        if options.csv:
            write_csv(options.csv / f"models_{name}.csv", rows)


if __name__ == "__main__":
    main()
