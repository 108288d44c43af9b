"""Finds the servers of `scripts/stack`."""

import importlib
import os
import shlex
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]


def service_address(service):
    """The address in ONI_TEST_<SERVICE>, else the local stack's. A missing service fails."""
    variable = f"ONI_TEST_{service.upper()}"
    if address := os.environ.get(variable):
        return address
    started = subprocess.run(
        [CHECKOUT / "scripts/stack", "up", service], capture_output=True, text=True
    )
    for word in shlex.split(started.stdout):
        if started.returncode == 0 and word.startswith(f"{variable}="):
            return word.partition("=")[2]
    pytest.fail(f"{variable} is not set, and `scripts/stack up {service}` said:\n{started.stderr}")


def kafka_module():
    """For a private broker."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(CHECKOUT / "scripts")
        return importlib.import_module("services.kafka")
