"""`oni-sink TARGET replay`."""

import codecs
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from oni_shared.command import ansi_option, schema_option
from oni_sinks.commands.common import chosen_target, common_options


def _codec(name: str) -> str:
    with suppress(LookupError, UnicodeError):
        if b"INSERT".decode(name, "replace") == "INSERT":
            return codecs.lookup(name).name
    raise click.BadParameter("name the source database's code set, like latin-1, cp1252 or utf-8")


@click.command()
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@common_options
@schema_option
@ansi_option
@click.option("--encoding", metavar="NAME", type=_codec, help="The files' code set.")
@click.option(
    "--unicode-json",
    "json_is_unicode",
    is_flag=True,
    help="The JSON is oni's, without its .oni folder.",
)
@click.option(
    "--crlf",
    type=click.Choice(["keep", "lf"], case_sensitive=False),
    help="What CRLF means inside a value, in a file whose lines end in CRLF.",
)
@click.option("--apply-late", is_flag=True, help="Also apply files older than the last applied.")
@click.option("--accept-gaps", is_flag=True, help="Go past transactions that are missing.")
def replay(
    folder: Path,
    schemas: Sequence[Path],
    ansi: bool,
    apply_late: bool,
    accept_gaps: bool,
    **reading: Any,
) -> None:
    """Apply a folder of SQL, JSON or CSV archives, each transaction once, in commit order.

    \b
    Examples:
      oni-sink postgres replay /var/lib/oni/archives
      oni-sink mariadb replay ripper/output --schema stores.sql --encoding latin-1
    """
    with chosen_target(with_kafka=False) as (target, group):
        from oni_shared.sql.ddl import read_ddl_files
        from oni_sinks.replay.archive import Encodings
        from oni_sinks.replay.run import replay_folder

        encodings = Encodings(**reading)
        schema = read_ddl_files(schemas, encodings.encoding or "utf-8", ansi)
        click.echo(replay_folder(target, group, folder, encodings, schema, apply_late, accept_gaps))
