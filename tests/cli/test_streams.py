import os

import pytest
from helpers import TFANN, process, smooth


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("command", ["predict", "validate"])
def test_full_and_closed_streams(saved, command):
    smooth().assign(a=9).to_csv("t.csv", index=False)  # outside the range, so there is a note
    call = [*TFANN, command, "t.csv", "--model", saved]
    ran = process("sh", "-c", '"$@" > /dev/full', "sh", *call, check=False)
    assert ran.code == 2 and "No space left" in ran.err and "Traceback" not in ran.err
    for redirection in ("2>&-", "2> /dev/full"):
        out = process("sh", "-c", f'"$@" {redirection}', "sh", *call).out
        assert out and "Note" not in out
