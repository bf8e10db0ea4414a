"""The seconds that whole commands take, imports and report included.

python benchmarks/whole_job.py
"""

import os
import subprocess
import sys
import tempfile
import time

from tables import print_table

TRAIN = "train example --overwrite"
COMMANDS = {
    "`gcnkit --help`": "--help",
    "`gcnkit example example`": "example example",
    "`gcnkit train example`, the first time, when it compiles its kernels": TRAIN,
    "`gcnkit train example`": TRAIN,
    "`gcnkit predict model`": "predict model --out scored.csv",
}


def time_command(words: str, folder: str) -> float:
    command = [sys.executable, "-m", "gcnkit", *words.split()]
    environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/kernels"}
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = ([title, time_command(words, scratch)] for title, words in COMMANDS.items())
        print_table(["", "Seconds"], rows)
