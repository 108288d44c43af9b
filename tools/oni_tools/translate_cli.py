"""The command line of `oni translate`."""

import codecs
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import click

from oni_shared.command import ansi_option, reporting_errors, schema_option
from oni_shared.errors import OniError
from oni_sinks.dialects import dialect_named
from oni_tools.ddl.cli import dialect_option, encoding_option


@click.command()
@dialect_option
@schema_option
@encoding_option
@ansi_option
@click.argument("file", type=click.File("rb"), default="-")
def translate(
    dialect: str, schemas: Sequence[Path], encoding: str, ansi: bool, file: BinaryIO
) -> None:
    """Print Informix INSERT, UPDATE and DELETE statements in a target's dialect.

    Reads standard input if no FILE is given. Prints nothing if any statement is refused.

    \b
    Examples:
      oni translate --to postgres --schema stores.sql fixes.sql
    """
    from oni_shared.sql.ddl import read_ddl_files
    from oni_shared.sql.tokens import SqlError
    from oni_shared.text_files import NAME_THE_ENCODING, decoded
    from oni_sinks.rewrite.script import Translator

    with reporting_errors():
        schema, name = read_ddl_files(schemas, encoding, ansi), getattr(file, "name", "<stdin>")
        text = decoded(file.read(), name, encoding, NAME_THE_ENCODING)
        # A database holds no text in UTF-16, whatever an editor saves.
        in_hex = "utf-8" if codecs.lookup(encoding).name.startswith("utf") else encoding
        translator = Translator(dialect_named(dialect), schema.tables or None, in_hex)
        try:
            script = "".join(translator.translate(text))
        except SqlError as error:
            raise OniError(f"{name}, {error}.") from None
    # As bytes, so that no locale and no line-end convention reaches into the strings.
    click.echo(script.encode(), nl=bool(script) and not script.endswith("\n"))
