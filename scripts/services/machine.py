"""What services need of the machine: packages, a download cache, an unprivileged user."""

import os
import pwd
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from services.base import Command, StackError, say

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "oni-stack"
ROOT = os.geteuid() == 0
NOBODY = pwd.getpwnam("nobody")


def run(command: Command, stdin: str = "", cwd: str = "/") -> None:
    """Run a set-up step, and show its output only if it fails."""
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=cwd)
    if result.returncode:
        output = (result.stdout + result.stderr)[-4000:]
        raise StackError(f"this failed: {shlex.join(map(str, command))}\n{output}")


def succeeds(command: Command) -> bool:
    if not shutil.which(command[0]):
        return False
    return subprocess.run(command, capture_output=True, cwd="/").returncode == 0


def _updated_apt(*packages: str) -> Command:
    sudo = [] if ROOT else ["sudo", "-n"]
    names = " ".join(packages)
    if not succeeds([*sudo, "apt-get", "--version"]):
        raise StackError(f"install this, then try again (on Debian: sudo apt-get install {names})")
    say(f"installing {names}")
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-y"]
    run([*apt, "update"])
    return apt


def install(*packages: str) -> None:
    run([*_updated_apt(*packages), "install", "--no-install-recommends", *packages])


def unpack(package: str, folder: Path, with_dependencies: bool = False) -> None:
    """A package's files, without the services that it would start."""
    apt = _updated_apt(package)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        run(["apt-get", "download", package], cwd=scratch)
        [archive] = Path(scratch).glob("*.deb")
        if with_dependencies:
            needed = subprocess.check_output(["dpkg-deb", "--field", archive, "Depends"], text=True)
            run([*apt, "satisfy", "--no-install-recommends", needed.strip()])
        run(["dpkg-deb", "--extract", archive, "files"], cwd=scratch)
        Path(scratch, "files").rename(folder)


def unprivileged(command: Command) -> Command:
    """Database servers refuse to run as root."""
    user = [f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"]
    return ["setpriv", *user, *command] if ROOT else command


def unprivileged_folder(path: Path) -> Path:
    """Make a folder for `unprivileged` commands, and return where it really is.

    If they cannot reach `path` (a checkout under /root, say), it becomes a link to /var/tmp.
    """
    if not path.exists():
        path.unlink(missing_ok=True)
        if succeeds(unprivileged(["test", "-x", path.parent])):
            path.mkdir(mode=0o700)
        else:
            path.symlink_to(tempfile.mkdtemp(prefix="oni-stack-", dir="/var/tmp"))
        if ROOT:
            os.chown(path, NOBODY.pw_uid, NOBODY.pw_gid)
    return path.resolve()
