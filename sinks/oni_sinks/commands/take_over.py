"""`oni-sink TARGET take-over`."""

import click

from oni_sinks.commands.common import chosen_target, common_options


@click.command("take-over")
@click.argument("tables", metavar="[TABLE]...", nargs=-1)
@click.option("--from", "giver", metavar="GROUP", required=True, help="The group that fills them.")
@common_options
def take_over(tables: tuple[str, ...], giver: str) -> None:
    """Make this configuration's group the one that fills another's tables.

    TABLE is a glob of the target's names; the default is all of that group's. A group that has no
    table yet also gets the other's position in the same topic, and so goes on where that stopped.

    \b
    Examples:
      oni-sink postgres take-over --from old-name
      oni-sink postgres take-over --from old-name 'order*'
    """
    with chosen_target(needs_broker=False) as (target, group):
        from oni_sinks.handing_over import hand_over

        target.connect()
        with target.transaction():
            lines = hand_over(target, giver, group, tables)
        click.echo("\n".join(lines))
