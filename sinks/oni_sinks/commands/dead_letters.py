"""`oni-sink TARGET dead-letters`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from oni_shared.errors import OniError
from oni_sinks.commands.common import chosen_target, common_options

if TYPE_CHECKING:
    from oni_sinks.dead_letters.store import LetterStore
    from oni_sinks.drivers.base import Target

_Transactions = dict[tuple[str, int], list[dict[str, Any]]]

_numbers = click.argument("numbers", metavar="[TRANSACTION]...", nargs=-1, type=int)
_every = click.option("--all", "every", is_flag=True, help="Every transaction, oldest first.")


@contextmanager
def _letters(
    numbers: Sequence[int] = (),
) -> Iterator[tuple["Target", str, "LetterStore", _Transactions]]:
    with chosen_target() as (target, group):
        from oni_sinks.dead_letters.store import LetterStore

        target.connect()
        with target.transaction():
            letters = LetterStore(target, group)
            found: _Transactions = {}
            for row in letters.listed():
                if not numbers or row["seq"] in numbers:
                    found.setdefault((row["stream_id"], row["seq"]), []).append(row)
        if missing := sorted(set(numbers) - {seq for _, seq in found}):
            raise OniError(
                f"Group {group} has no dead letter of transaction {missing[0]}. "
                "`dead-letters list` shows those that it has."
            )
        yield target, group, letters, found


def _require_choice(numbers: Sequence[int], every: bool) -> None:
    if bool(numbers) == every:
        raise click.UsageError("Give transaction numbers, or --all.")


@click.group("dead-letters")
@common_options
def dead_letters() -> None:
    """Handle the changes that sink.on_error has set aside.

    \b
    Examples:
      oni-sink postgres dead-letters list
      oni-sink postgres dead-letters retry 1041
    """


@dead_letters.command("list")
@common_options
def list_() -> None:
    """One line for each source transaction.

    \b
    Examples:
      oni-sink postgres dead-letters list
    """
    with _letters() as (_, _, _, transactions):
        if not transactions:
            click.echo("No dead letters.")
            return
        click.echo("TRANSACTION  CHANGES  SET ASIDE (UTC)      TABLE: ERROR")
        for (_, seq), rows in transactions.items():
            cause = next((row for row in rows if row["error_text"]), rows[0])
            when = datetime.fromtimestamp(cause["set_aside"], UTC)
            click.echo(
                f"{seq:>11}  {len(rows):>7}  {when:%Y-%m-%d %H:%M:%S}  "
                f"{cause['source_table']}: {cause['error_text'] or 'its transaction failed'}"
            )


@dead_letters.command()
@click.argument("number", metavar="TRANSACTION", type=int)
@common_options
def show(number: int) -> None:
    """Each change of one transaction, with its values.

    \b
    Examples:
      oni-sink postgres dead-letters show 1041
    """
    with _letters([number]) as (_, _, letters, _):
        from oni_sinks.dead_letters.store import entry_of

        for row in letters.read(seq=number):
            entry = entry_of(row)
            click.echo(f"{row['op']} of {row['source_table']}, {entry}")
            notes = {
                "error": row["error_text"],
                "superseded": row["superseded"] and "a later change has reached this row",
                "before": entry.body()["before"],
                "after": entry.body()["after"],
            }
            for label in filter(notes.get, notes):
                click.echo(f"  {label}: {notes[label]}")


@dead_letters.command()
@_numbers
@_every
@common_options
def retry(numbers: tuple[int, ...], every: bool) -> None:
    """Apply transactions again, each whole. A newer row is never overwritten.

    \b
    Examples:
      oni-sink postgres dead-letters retry 1041 1042
      oni-sink postgres dead-letters retry --all
    """
    _require_choice(numbers, every)
    with _letters(numbers) as (target, group, _, transactions):
        from oni_sinks.dead_letters.retry import Outcome, Retrier

        failures = 0
        for seq, outcome in Retrier(target, group).retry_each(transactions):
            if isinstance(outcome, Outcome):
                applied, superseded = outcome
                click.echo(f"{seq}: {applied} applied, {superseded} left out for newer rows.")
            else:
                failures += 1
                click.echo(f"{seq}: still refused, at {outcome.entry}: {outcome.reason}.")
        if failures:
            raise OniError(f"{failures} of {len(transactions)} transactions stay set aside.")


@dead_letters.command()
@_numbers
@_every
@common_options
def drop(numbers: tuple[int, ...], every: bool) -> None:
    """Delete transactions' letters. Their changes never reach the target.

    \b
    Examples:
      oni-sink postgres dead-letters drop 1041
    """
    _require_choice(numbers, every)
    with _letters(numbers) as (target, _, letters, transactions):
        from oni_sinks.dead_letters.store import LetterId

        ids = [LetterId.of(row) for rows in transactions.values() for row in rows]
        with target.transaction():
            letters.remove(ids)
        click.echo(f"Dropped {len(ids)} changes of {len(transactions)} transactions.")
