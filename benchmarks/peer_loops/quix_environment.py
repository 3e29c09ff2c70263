"""A virtual environment for Quix Streams, made once in the user's cache folder."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

REQUIREMENTS = Path(__file__).with_name("quix-requirements.txt")


def quix_python():
    digest = hashlib.sha256(REQUIREMENTS.read_bytes() + sys.version.encode()).hexdigest()[:12]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "stream-nb", f"quix-{digest}")
    python, finished = folder / "bin" / "python", folder / "finished"
    if not finished.exists():
        venv.create(folder, clear=True, symlinks=True)
        install = ["-m", "pip", "--python", python, "install", "--quiet", "--no-compile", "-r", REQUIREMENTS]
        subprocess.run([sys.executable, *install], check=True)
        finished.touch()
    return str(python)
