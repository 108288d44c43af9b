"""The bounds, run in this process from what is ready in memory."""

import os

from benchmarks.processes import Stopwatch

_COPY_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", "\t": r"\t"})


def ripper(database):
    """One literal statement at a time, each inside a savepoint; a commit for each transaction."""
    statements = []
    for transaction in database.workload.transactions():
        statements.append("BEGIN")
        for change in transaction:
            statements += ["SAVEPOINT one", _statement(*change), "RELEASE SAVEPOINT one"]
        statements.append("COMMIT")
    if database.name == "mariadb":
        statements = [statement.replace("\\", "\\\\") for statement in statements]
    cursor = database.connection.cursor()
    return timed(database, lambda: [cursor.execute(sql) for sql in statements])


def copy(database):
    rows = _rows(database.workload)
    return timed(database, lambda: database.load(database.workload.tables[0], rows))


def copy_bytes(database):
    lines = (
        "\t".join(r"\N" if v is None else str(v).translate(_COPY_ESCAPES) for v in row)
        for row in _rows(database.workload)
    )
    data = "".join(f"{line}\n" for line in lines).encode()

    def send():
        command = f"COPY {database.workload.tables[0].name} FROM STDIN"
        with database.connection.cursor().copy(command) as stream:
            stream.write(memoryview(data))

    return timed(database, send)


def _rows(workload):
    return [new for transaction in workload.transactions() for _, _, new in transaction]


def timed(database, work):
    stopwatch = Stopwatch(os.getpid(), descendants=False)
    work()
    sample = stopwatch.stop(database.workload.changes)
    database.check()
    # This process's memory is the harness's.
    return sample | {"peak_mb": None}


def _statement(table, old, new):
    if old is None:
        values = ", ".join(map(_literal, new))
        return f"INSERT INTO {table.name} ({', '.join(table.columns)}) VALUES ({values})"
    if new is None:
        return f"DELETE FROM {table.name} WHERE id = {old[0]}"
    pairs = zip(table.columns, new, strict=True)
    assignments = ", ".join(f"{name} = {_literal(value)}" for name, value in pairs if name != "id")
    return f"UPDATE {table.name} SET {assignments} WHERE id = {old[0]}"


def _literal(value):
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else str(value)
