"""Runs the real producer or sink as a user would, on a scratch configuration."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from pydantic import SecretStr

from oni_shared.errors import OniError

_PATIENCE_SECONDS = 120
_STOP_SECONDS = 15


class Program:
    def __init__(
        self, name: str, arguments: list[str], config: Any, folder: Path, **variables: str
    ) -> None:
        self._name = name
        self._log = folder / f"{name}.log"
        environment = os.environ | variables
        path = folder / f"{name}.yml"
        path.write_text(yaml.safe_dump(_by_reference(config, environment)))
        with self._log.open("wb") as log:
            # In its own session, Ctrl-C reaches it only through `close`.
            self._process = subprocess.Popen(
                [sys.executable, "-m", *arguments, "-c", str(path)],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def finish(self, watch: Callable[[], object] = lambda: None) -> None:
        """`watch` is called all the while, and once after the end."""

        def has_ended() -> bool:
            code = self._process.poll()
            watch()
            return code == 0

        self.wait_until(has_ended)

    def wait_until(self, has_happened: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            code = self._process.poll()
            if has_happened():
                return
            if code is not None or time.monotonic() > deadline:
                outcome = "made no headway in time" if code is None else f"exited with {code}"
                last_lines = self._log.read_text(errors="replace").splitlines()[-4:]
                raise OniError(
                    "\n".join([f"The {self._name} {outcome}. Its log ends:", *last_lines])
                )
            time.sleep(0.1)

    def close(self) -> None:
        """Gives it time to leave its group, or to close its CDC session."""
        self._process.terminate()
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def _by_reference(value: Any, environment: dict[str, str]) -> Any:
    """Moves every text to the environment, so that no secret is written to a file."""
    if isinstance(value, dict):
        return {k: _by_reference(v, environment) for k, v in value.items() if v is not None}
    if isinstance(value, list | tuple):
        return [_by_reference(item, environment) for item in value]
    if isinstance(value, SecretStr):
        value = value.get_secret_value()
    if isinstance(value, str | Path) and value:
        variable = f"ONI_SCRATCH_{len(environment)}"
        environment[variable] = str(value)
        return f"${{{variable}}}"
    return value
