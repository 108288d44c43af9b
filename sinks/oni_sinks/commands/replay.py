"""`oni-sink TARGET replay`."""

import codecs
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import click

from oni_sinks.commands.common import chosen_target, common_options


def _codec(context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    if name is None:
        return None
    try:
        if b"INSERT".decode(name, "replace") == "INSERT":
            return codecs.lookup(name).name
    except (LookupError, UnicodeError):
        pass
    raise click.BadParameter("name the source database's code set, like latin-1, cp1252 or utf-8")


@click.command()
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@common_options
@click.option(
    "--schema",
    "schemas",
    metavar="DDL",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file with the tables' Informix DDL. May be repeated.",
)
@click.option("--ansi", is_flag=True, help="The DDL is for a MODE ANSI database.")
@click.option("--encoding", metavar="NAME", callback=_codec, help="The files' code set.")
@click.option("--unicode-json", is_flag=True, help="The JSON is oni's, without its .oni folder.")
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
    encoding: str | None,
    unicode_json: bool,
    crlf: Literal["keep", "lf"] | None,
    apply_late: bool,
    accept_gaps: bool,
) -> None:
    """Apply a folder of SQL, JSON or CSV archives, each transaction once, in commit order.

    \b
    Examples:
      oni-sink postgres replay /var/lib/oni/archives
      oni-sink mariadb replay ripper/output --schema stores.sql --encoding latin-1
    """
    with chosen_target(with_kafka=False) as (target, group):
        from oni_sinks.replay.archive import Encodings
        from oni_sinks.replay.run import replay_folder

        reading = Encodings(encoding, crlf, unicode_json)
        options = schemas, ansi, apply_late, accept_gaps
        click.echo(replay_folder(target, group, folder, reading, *options))
