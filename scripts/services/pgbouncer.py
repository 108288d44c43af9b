"""Debian's PgBouncer in transaction mode, before every database of the stack's PostgreSQL."""

import os
from urllib.parse import unquote, urlsplit

from services.base import HOST, Command, Service
from services.machine import CACHE, NOBODY, ROOT, unpack, unprivileged_folder
from services.postgres import Postgres

PROGRAM = CACHE / "pgbouncer/usr/sbin/pgbouncer"
SETTINGS = """\
[databases]
* = host={server.hostname} port={server.port} auth_user={server.username}

[pgbouncer]
listen_addr = {host}
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {users}
pool_mode = transaction
log_stats = 0
; No session keeps anything, as if each transaction got another.
server_reset_query = DISCARD ALL
server_reset_query_always = 1
"""


class Pgbouncer(Service):
    name = "pgbouncer"
    variable = "ONI_TEST_PGBOUNCER"

    def address(self) -> str:
        return f"{HOST}:{self.port()}"

    def prepare(self) -> Command:
        if not PROGRAM.exists():
            unpack("pgbouncer", CACHE / "pgbouncer", with_dependencies=True)
        postgres, home = Postgres(self.folder.parent), unprivileged_folder(self.folder / "home")
        postgres.folder.mkdir(exist_ok=True)
        server = urlsplit(postgres.supplied_address() or postgres.address())
        users, settings = home / "users.txt", home / "pgbouncer.ini"
        users.write_text(f'"{server.username}" "{unquote(server.password or "")}"\n')
        settings.write_text(
            SETTINGS.format(server=server, host=HOST, port=self.port(), users=users)
        )
        if ROOT:
            os.chown(users, NOBODY.pw_uid, NOBODY.pw_gid)
        return [PROGRAM, *(["--user", NOBODY.pw_name] if ROOT else []), settings]
