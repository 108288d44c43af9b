"""Feeds the core damaged CDC streams, Kafka values and unload files: `make fuzz`.

Each input must give a sound result or a clear error, in bounded time and memory.
"""

import argparse
import faulthandler
import logging
import resource
import time
from collections import Counter
from functools import cache
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import orjson

from oni_producer.sources.dbexport.export import Export
from oni_shared.config.source import SourceConfig
from oni_shared.core import CORE_STATE
from oni_shared.core.cells import Cells
from oni_shared.core.envelope import Decoder, ForeignMessageError
from oni_shared.errors import OniError
from oni_shared.record import Header, Mark, Op
from oni_sinks.drivers.postgres_bulk import ARRAY_TEXT, COPY_TEXT
from oni_sinks.reading.merge import Merger, ResumePoint
from tests.core.samples import released_stream, released_values, transactions_of, values_of
from tests.support import cdc_records
from tests.support.exports import unloaded, write_export
from tests.support.random_values import random_type, random_value
from tests.support.records import control_body, encoded

_EDGES = b'\0\1\2\t\n\r\x18\x20",-.0159:<\\cdenu{|}\x7f\x80\xc0\xc1\xc7\xfe\xff'
_PATIENCE_SECONDS = 10
_MOST_BYTES = 2**30


def damaged(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 1, 2, 3, 8))):
        at, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        byte = bytes([rng.choice((rng.choice(_EDGES), rng.randrange(256)))])
        if rng.random() < 0.7:
            data[at : at + 1] = byte
        else:
            pieces = (b"", byte, byte * 4, b"\xff" * 10, data[other : other + rng.randrange(80)])
            data[at : at + rng.choice((0, 1, 4, 40))] = rng.choice(pieces)
    return bytes(data)


def check_image(image):
    row = image.row()
    assert repr([(name, image[name]) for name in image]) == repr(list(row.items()))
    by_text, by_value = Cells([image], list(row)), Cells([row], list(row))
    # A number keeps its own spelling, which need not be orjson's.
    if orjson.dumps(row) == image.text:
        assert by_text.lists(ARRAY_TEXT) == by_value.lists(ARRAY_TEXT)
    assert b"\n" not in b"".join(by_text.lines(COPY_TEXT, b"\t", b"\n", 1))


@cache
def _sessions():
    """Each table's description and transaction."""
    pieces, sessions = {}, []
    for kind, record in cdc_records.split(released_stream()):
        if kind == cdc_records.TABSCHEMA:
            pieces[record[16:20]] = record
        elif kind == cdc_records.BEGINTX:
            sessions.append([record])
        elif sessions:
            if kind == cdc_records.INSERT:
                sessions[-1].insert(0, pieces[record[28:32]])
            sessions[-1].append(record)
    return [b"".join(session) for session in sessions]


def cdc_stream(rng, _):
    stream = damaged(rng, b"".join(rng.sample(_sessions(), 1)))
    transactions = transactions_of(stream, rng.choice(("utf-8", "latin-1", "cp932")))
    for change in (change for each in transactions for change in each.changes):
        for image in filter(None, change[3:5]):
            assert orjson.dumps(image.row()) == image.text
            check_image(image)
    for value in values_of(transactions, "avro"):
        Decoder().decode(value)


def kafka_values(rng, _):
    sound = released_values(rng.choice(("avro", "avro", "avro", "json")))
    start = rng.randrange(len(sound))
    messages = [(b"t", value) for value in sound[start : start + 3]]
    mark = control_body(Op.MARK, 0, Mark("s", 1, 1, 1, len(messages), None).to_json())
    messages.append((None, encoded("avro", Header(1, "db", 1, 0, 0), mark)))
    key, value = messages[place := rng.randrange(len(messages))]
    messages[place] = key, damaged(rng, value)
    merger = Merger("t", {0: ResumePoint(0)}, 1, frozenset())
    for offset, message in enumerate(messages):
        merger.add(0, offset, *message)
    segment = merger.next_segment()
    merger.check_tail(0)
    for entry in segment.entries if segment else ():
        for image in (image for image in (entry.before, entry.after) if image is not None):
            try:
                image.scan()
            except ValueError as error:
                raise OniError(str(error)) from None
            check_image(image)


def unload_file(rng, folder):
    types = [random_type(rng) for _ in range(rng.randint(1, 6))]
    rows = [[random_value(rng, spelling) for spelling in types] for _ in range(3)]
    columns = ", ".join(f"c{number} {spelling}" for number, spelling in enumerate(types))
    content = damaged(rng, unloaded(rows).encode())
    export = Export(SourceConfig(dbexport=write_export(folder, t=(columns, content, len(rows)))))
    for row in export.scan(export.tables[0]):
        check_image(row)


KINDS = (*[cdc_stream] * 8, *[kafka_values] * 11, unload_file)


def attempt(seed, folder):
    """The kind of input, and whether it gave a result."""
    kind = KINDS[seed % len(KINDS)]
    try:
        kind(Random(seed), folder)
    except (OniError, ForeignMessageError):
        return kind.__name__, "refused"
    except Exception as error:
        error.add_note(f"Repeat it with: make fuzz ARGS='--seed {seed}'")
        raise
    return kind.__name__, "read"


def main():
    parser = argparse.ArgumentParser(prog="make fuzz ARGS=...", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0, help="the first; each input has its own")
    options = parser.parse_args()
    logging.disable()
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    faulthandler.enable()
    outcomes, end = Counter(), time.monotonic() + options.seconds
    with TemporaryDirectory() as folder:
        for seed in count(options.seed):
            if seed % 100 == 0:
                faulthandler.dump_traceback_later(_PATIENCE_SECONDS, exit=True)
            outcomes[attempt(seed, Path(folder))] += 1
            if time.monotonic() > end:
                break
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{outcomes.total():,} inputs passed, with the core {CORE_STATE}, in at most {peak} MB.")
    for (kind, outcome), number in sorted(outcomes.items()):
        print(f"{number:12,} {kind} {outcome}")


if __name__ == "__main__":
    main()
