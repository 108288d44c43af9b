"""The command line of `oni translate`."""

import codecs
from collections.abc import Sequence
from typing import BinaryIO

import click

from oni_shared.command import reporting_errors
from oni_shared.errors import OniError
from oni_sinks.dialects import dialect_named
from oni_tools.ddl_cli import dialect_option, encoding_option


@click.command()
@dialect_option
@click.option(
    "--schema",
    "schemas",
    metavar="DDL",
    multiple=True,
    type=click.File("rb"),
    help="A file with the tables' Informix DDL. May be repeated.",
)
@encoding_option
@click.option("--ansi", is_flag=True, help="The DDL is for a MODE ANSI database.")
@click.argument("file", type=click.File("rb"), default="-")
def translate(
    dialect: str, schemas: Sequence[BinaryIO], encoding: str, ansi: bool, file: BinaryIO
) -> None:
    """Print Informix INSERT, UPDATE and DELETE statements in a target's dialect.

    Reads standard input if no FILE is given. Prints nothing if any statement is refused.

    \b
    Examples:
      oni translate --to postgres --schema stores.sql fixes.sql
    """
    from oni_shared.sql.ddl import Schema, read_ddl
    from oni_shared.sql.tokens import SqlError
    from oni_sinks.rewrite.script import Translator

    with reporting_errors():
        schema = Schema(ansi=ansi)
        for ddl in schemas:
            read_ddl(_text(ddl, encoding), _name(ddl), schema)
        if schemas and not schema.tables:
            names = ", ".join(map(_name, schemas))
            raise OniError(f"No table is defined in {names}. Give dbschema's output.")
        # A database holds no text in UTF-16, whatever an editor saves.
        in_hex = "utf-8" if codecs.lookup(encoding).name.startswith("utf") else encoding
        translator = Translator(dialect_named(dialect), schema.tables or None, in_hex)
        try:
            script = "".join(translator.translate(_text(file, encoding)))
        except SqlError as error:
            raise OniError(f"{_name(file)}, {error}.") from None
    # As bytes, so that no locale and no line-end convention reaches into the strings.
    click.echo(script.encode(), nl=bool(script) and not script.endswith("\n"))


def _name(file: BinaryIO) -> str:
    return getattr(file, "name", "<stdin>")


def _text(file: BinaryIO, encoding: str) -> str:
    from oni_shared.text_files import NAME_THE_ENCODING, decoded

    return decoded(file.read(), _name(file), encoding, NAME_THE_ENCODING)
