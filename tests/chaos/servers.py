"""Servers that belong to one run, so that it may restart them."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.cluster import Cluster

STACK = Path(__file__).resolve().parents[2] / "scripts/stack"
# SIGKILL would leave PostgreSQL's backends running. On SIGQUIT all exit with no checkpoint.
_CRASH_SIGNALS = {"postgres": signal.SIGQUIT}


class Server:
    def __init__(self, name, folder):
        self.name = name
        # A stack each, because a stack does one thing at a time.
        self._root = folder / name
        self.address = None

    def start(self):
        self.address = shlex.split(self._stack("up"))[-1].partition("=")[2]

    def stop(self):
        self._stack("down")

    def restart(self, crash):
        if crash:
            pid = int((self._root / self.name / "pid").read_text().split()[0])
            os.kill(pid, _CRASH_SIGNALS.get(self.name, signal.SIGKILL))
        self.stop()
        self.start()

    def _stack(self, action):
        # With these variables the stack would name somebody else's server.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("ONI_TEST_")}
        result = subprocess.run(
            [sys.executable, STACK, action, self.name],
            env=environment | {"ONI_STACK_DIR": str(self._root)},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout


@contextmanager
def private_servers(*names, brokers=1):
    with tempfile.TemporaryDirectory(prefix="oni-chaos-servers-") as folder, ExitStack() as stack:
        # The databases may run as another user.
        Path(folder).chmod(0o755)
        servers = {name: Server(name, Path(folder)) for name in names}
        if brokers > 1:
            servers["kafka"] = Cluster(Path(folder))
        for server in servers.values():
            stack.callback(server.stop)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda server: server.start(), servers.values()))
        yield servers
