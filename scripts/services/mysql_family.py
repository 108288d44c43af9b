"""What MySQL and MariaDB share: a small server with one administrator who logs in by password."""

import os
from abc import abstractmethod
from pathlib import Path

from services.base import HOST, Command, Service
from services.machine import NOBODY, ROOT, run, unprivileged, unprivileged_folder

USER = "oni"
SMALL = (
    "--innodb-buffer-pool-size=96M",
    "--max-connections=200",
    "--performance-schema=OFF",
    "--skip-log-bin",
    "--skip-name-resolve",
)
ACCOUNTS = """\
CREATE DATABASE IF NOT EXISTS {user};
CREATE USER IF NOT EXISTS {user}@'{host}' IDENTIFIED BY '{password}';
GRANT ALL ON *.* TO {user}@'{host}' WITH GRANT OPTION;
DROP USER IF EXISTS root@localhost, root@'127.0.0.1', root@'::1';
"""


class MysqlFamily(Service):
    @abstractmethod
    def _server(self) -> Command:
        """The server's program and its own options. Installs what is missing."""

    @abstractmethod
    def _initialiser(self) -> Command: ...

    def address(self) -> str:
        return f"mysql://{USER}:{self._password()}@{HOST}:{self.port()}/{USER}"

    def prepare(self) -> Command:
        server = self._server()
        home = unprivileged_folder(self.folder / "home")
        # A server that starts deletes the temporary tables in its tmpdir, whoever is using them.
        folders = [f"--datadir={home / 'data'}", f"--tmpdir={home}"]
        if not (home / "data").exists():
            run(unprivileged([*self._initialiser(), *folders]))
        network = [f"--bind-address={HOST}", f"--port={self.port()}", "--socket=socket"]
        accounts = f"--init-file={self._accounts(home)}"
        if self.log.exists():
            self.log.replace(self.log.with_name("previous.log"))
        return unprivileged([*server, *folders, *SMALL, *network, accounts])

    def ready(self) -> bool:
        # The port opens before the account exists.
        return "ready for connections" in self.log.read_text(errors="replace")

    def _accounts(self, home: Path) -> Path:
        script = home / "accounts.sql"
        script.write_text(ACCOUNTS.format(user=USER, host=HOST, password=self._password()))
        if ROOT:
            os.chown(script, NOBODY.pw_uid, NOBODY.pw_gid)
        return script
