"""Running the outside programs that self-checks need."""

import subprocess
from pathlib import Path
from typing import Any

from tfann.errors import TfannError


class NotRun(Exception):
    """The program that would run an export is not installed, or does not work."""


def works(command: list[Any], folder: Path | None = None) -> bool:
    try:
        subprocess.run(command, input=b"", cwd=folder, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    return True


def run_program(command: list[Any], given: bytes = b"", folder: Path | None = None) -> str:
    """For a program that is known to work, so that a failure is the export's."""
    done = subprocess.run(command, input=given, cwd=folder, capture_output=True)
    if done.returncode:
        raise TfannError(
            f"The export's self-check failed in {Path(command[0]).name}, so nothing was written: "
            f"{' '.join(done.stderr.decode(errors='replace')[:400].split())}"
        )
    return done.stdout.decode(errors="replace")
