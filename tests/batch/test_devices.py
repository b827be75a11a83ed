"""Several devices and hosts need processes of their own."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = [sys.executable, Path(__file__).with_name("spread.py")]


def test_four_devices():
    assert "agree" in subprocess.check_output(
        COMMAND, env=os.environ | {"JAX_NUM_CPU_DEVICES": "4"}, text=True, timeout=600
    )


@pytest.mark.slow
def test_two_processes():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    processes = [subprocess.Popen([*COMMAND, port, str(i)], stdout=subprocess.PIPE, text=True) for i in range(2)]
    try:
        assert all("agree" in process.communicate(timeout=600)[0] for process in processes)
    finally:
        for process in processes:
            process.kill()
