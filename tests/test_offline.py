"""Counting sends nothing, installs nothing and leaves the home folder alone."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

COUNT = [sys.executable, "-m", "greenfly", "count", "--sample", "--out", "out"]
COUNT_FROM_PYTHON = [
    sys.executable,
    "-c",
    "import greenfly, numpy; greenfly.load().count(numpy.zeros((64, 64, 3), 'uint8'))",
]

# As `sitecustomize`, this runs first in every Python process. It logs, because libraries swallow network errors.
WATCHER = """
import os, sys

def watch(event, arguments):
    network = event.startswith("socket.") and event not in ("socket.__new__", "socket.gethostname")
    install = event == "subprocess.Popen" and {"pip", "install"} & set(map(str, arguments[1]))
    if network or install or event == "urllib.Request":
        with open(os.path.join(os.path.dirname(__file__), "attempts"), "a") as log:
            print(event, arguments, file=log)
        raise PermissionError(event)

sys.addaudithook(watch)
"""


@pytest.fixture
def run_watched(tmp_path):
    """Run a command as a new user would, and give the attempts that it or its children made to reach out."""
    (tmp_path / "home").mkdir()
    (tmp_path / "sitecustomize.py").write_text(WATCHER)
    (tmp_path / "attempts").touch()
    # Nothing else is passed on: OpenVINO keeps quiet by itself where CI is set, which would prove nothing.
    environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ}
    environment |= dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), str(tmp_path / "home"))
    environment["PYTHONPATH"] = str(tmp_path)

    def run(command):
        # Reading the output to its end also waits for children that outlive the command.
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return (tmp_path / "attempts").read_text()

    return run


@pytest.mark.parametrize("command", [COUNT, COUNT_FROM_PYTHON], ids=["command", "python"])
def test_counting_keeps_to_itself(run_watched, tmp_path, command):
    assert run_watched(command) == ""
    assert list((tmp_path / "home").iterdir()) == []


def test_the_watcher_sees_into_child_processes(run_watched):
    with socket.create_server(("127.0.0.1", 0)) as server:
        child = [sys.executable, "-c", f"import socket; socket.socket().connect({server.getsockname()})"]
        assert "socket.connect" in run_watched([sys.executable, "-c", f"import subprocess; subprocess.run({child})"])


def test_native_code_opens_no_connection_either(run_watched, tmp_path):
    """Python's audit hooks do not see what compiled libraries do; the system calls do."""
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    run_watched(["strace", "--follow-forks", "--trace=%network,execve", "--output=calls", *COUNT])
    calls = (tmp_path / "calls").read_text()
    assert "execve(" in calls
    assert "AF_INET" not in calls
