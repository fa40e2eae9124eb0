"""Plays GPGPU-Sim: reads its config, litters, and prints a log. Arguments pick a misfortune."""

import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

from tests.external.logs import BANNER, EXIT, OPTIONS, dump, reports

program, *args = sys.argv[1:]
lines = Path("gpgpusim.config").read_text().splitlines()
options = OPTIONS | {name: value for name, _, value in (each.partition(" ") for each in lines)}
Path("gpgpu_inst_stats.txt").write_text("litter")
print(BANNER + dump(options), end="", flush=True)
if "-inter_config_file" in options:
    print(Path(options["-inter_config_file"]).read_text())
match args:
    case ["read", *files]:
        print(*(Path(each).read_text() for each in files))
    case ["abort"]:
        print("GPGPU-Sim PTX: ERROR ** unknown opcode", file=sys.stderr, flush=True)
        os.abort()
    case ["hang"]:
        print("children", os.getpid(), subprocess.Popen(["sleep", "600"]).pid, flush=True)
        time.sleep(600)
    case ["burn"]:
        while time.process_time() < 0.5:
            pass
played = pickle.loads(Path(os.environ["GPGPUSIM_ROOT"], "launches.pickle").read_bytes())
print(reports(played[Path(program).name], options) + "PASSED\n" + EXIT, end="")
sys.exit(7 if args == ["fail"] else 0)
