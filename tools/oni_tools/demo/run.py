"""The demo from start to end, and all that it prints."""

import secrets
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Column
from rich.table import Table as Grid

from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError
from oni_shared.kafka.clients import reaching
from oni_tools.demo.brokers import built_in_broker, changes_published, real_broker
from oni_tools.demo.replicas import Replica, postgres_replica, sqlite_replica
from oni_tools.demo.shop import TABLES, TILLS, Shop
from oni_tools.programs import Program

_EXAMPLES = 3
_Rows = Counter[tuple[str | None, ...]]
"""Equal rows count, so one that arrived twice is a difference."""


def run_demo(brokers: str | None, postgres_url: str | None) -> None:
    console = Console(highlight=False, markup=False)
    name = f"oni_demo_{secrets.token_hex(4)}"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="oni-demo-")))
        replica = stack.enter_context(
            postgres_replica(postgres_url, name)
            if postgres_url
            else sqlite_replica(folder / "replica.db")
        )
        kafka = stack.enter_context(
            real_broker(brokers, name) if brokers else built_in_broker(name)
        )
        shop = Shop()
        console.print(_introduction(shop))
        shop.capture.save(folder / "capture")
        target = {"kafka": kafka.model_dump(exclude_unset=True), replica.target: replica.settings}
        config = {
            "source": {"replay": folder / "capture"},
            "target": target,
            "sink": {"group": name},
        }
        columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        with Progress(*columns, console=console) as progress:
            with closing(Program("producer", ["oni_producer"], config, folder)) as producer:
                _watch_producer(progress, producer, shop, kafka)
            arguments = ["oni_sinks", replica.target, "--until-caught-up"]
            with closing(Program("sink", arguments, config, folder, **replica.environment)) as sink:
                _watch_sink(progress, sink, shop, replica)
        compared = {
            table.name: (
                spelled([row[column] for column in table.types] for row in shop.rows(table)),
                spelled(replica.rows(table)),
            )
            for table in TABLES
        }
    console.print(_results(compared))
    console.print(_parts(brokers, postgres=bool(postgres_url)))
    if differences := _differences(compared):
        raise OniError("\n".join(["The replica differs from the shop:", *differences]))
    rows = sum(expected.total() for expected, _ in compared.values())
    console.print(f"All {rows:,} rows match, value for value.", style="bold green")


def _watch_producer(progress: Progress, producer: Program, shop: Shop, kafka: KafkaConfig) -> None:
    task = progress.add_task("oni-producer  changes in Kafka", total=shop.changes.total())
    with reaching(kafka):
        producer.finish(lambda: progress.update(task, completed=changes_published(kafka)))


def _watch_sink(progress: Progress, sink: Program, shop: Shop, replica: Replica) -> None:
    tasks = {
        table: progress.add_task(f"oni-sink      rows in {table.name}", total=len(shop.rows(table)))
        for table in TABLES
    }

    def watch() -> None:
        for table, task in tasks.items():
            progress.update(task, completed=replica.count(table))

    sink.finish(watch)


def _introduction(shop: Shop) -> str:
    changes = ", ".join(f"{count:,} {kind}" for kind, count in shop.changes.items())
    return (
        f"A day at a small shop, with {TILLS} tills whose transactions interleave.\n"
        f"{shop.committed:,} commit ({changes}).\n"
        f"{shop.rolled_back:,} roll back, and must leave no trace.\n"
    )


def spelled(rows: Iterable[Iterable[object]]) -> _Rows:
    """Values as SQLite holds them, which keeps every digit: 12.5 is not 12.50."""
    numbers = ((int(value) if isinstance(value, bool) else value for value in row) for row in rows)
    return Counter(tuple(None if value is None else str(value) for value in row) for row in numbers)


def _results(compared: dict[str, tuple[_Rows, _Rows]]) -> Grid:
    headings = ("Expected", "Replicated", "Missing", "Unexpected")
    grid = Grid("Table", *(Column(text, justify="right") for text in headings), box=box.SIMPLE)
    for table, (expected, found) in compared.items():
        counts = expected, found, expected - found, found - expected
        grid.add_row(table, *(f"{rows.total():,}" for rows in counts))
    return grid


def _differences(compared: dict[str, tuple[_Rows, _Rows]]) -> list[str]:
    return [
        f"  {table}: {fault} {row}"
        for table, (expected, found) in compared.items()
        for fault, rows in (("missing", expected - found), ("unexpected", found - expected))
        for row in list(rows)[:_EXAMPLES]
    ]


def _parts(brokers: str | None, postgres: bool) -> str:
    kafka = f"real, at {brokers}" if brokers else "stand-in: librdkafka's mock (see --brokers)"
    target = "real PostgreSQL" if postgres else "real SQLite, in a temporary file (see --postgres)"
    return (
        "Informix  stand-in: no server ran; the demo generated the CDC bytes\n"
        "Producer  real\n"
        f"Kafka     {kafka}\n"
        "Sink      real\n"
        f"Target    {target}\n"
    )
