"""Run every benchmark, or those named, one at a time and each in its own process."""

import subprocess
import sys
from pathlib import Path


def runnable():
    paths = sorted(Path(__file__).parent.glob("[!_]*.py"))
    return [path.stem for path in paths if '__name__ == "__main__"' in path.read_text(encoding="utf-8")]


failed = []
for name in sys.argv[1:] or runnable():
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"These did not finish: {', '.join(failed)}" if failed else 0)
