"""How fast `convert` reads MSRA's train file, beside a bare loop, and how it grows with ten times the input."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import Bench, Rows

BARE_LOOP = """
import sys
with open(sys.argv[1], encoding="utf-8") as file:
    for line in file:
        line.split()
"""
# Measured in the process itself: the peak that the kernel reports for a child starts from its parent's.
CONVERT = """
import sys
from hf_crf_ner.cli.main import main
status = main(["convert", *sys.argv[1:]])
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
sys.exit(status)
"""


def _measure(program: str, *arguments: Path, repeats: int) -> tuple[float, str]:
    """The least CPU time of a fresh process, which other load disturbs less than the clock, and its output."""
    seconds = []
    for _ in range(repeats):
        before = os.times()
        done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=True)
        after = os.times()
        seconds.append(after.children_user + after.children_system - before.children_user - before.children_system)
    return min(seconds), done.stdout


def run(bench: Bench) -> Rows:
    data = (bench.corpora / "msra" / "msra_train_bio.txt").read_bytes().rstrip(b"\n") + b"\n\n"
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "train.txt"), Path(folder, "train.jsonl")
        for copies in (1, 10):
            source.write_bytes(data * copies)
            times = 3 if copies == 1 else 1
            bare, _ = _measure(BARE_LOOP, source, repeats=times)
            seconds, peak_kilobytes = _measure(CONVERT, source, target, repeats=times)
            yield (
                {
                    "input": f"MSRA train x{copies}",
                    "bare_loop_cpu_s": round(bare, 2),
                    "convert_cpu_s": round(seconds, 2),
                    "target_cpu_s": round(3 * bare + 1, 2) if copies == 1 else None,
                    "convert_peak_mb": round(int(peak_kilobytes) / 1024, 1),
                }
            )
