"""Whatever `oni ddl` prints runs on its target. ONI_TEST_SCHEMAS asks for more seeds."""

import os
from random import Random

import pytest

from oni_shared.errors import OniError
from tests.support.fixtures import on, on_real_engines

SEEDS = {20, *range(int(os.environ.get("ONI_TEST_SCHEMAS", "5")))}
NAMES = (
    *("xmin", "ctid", "DB_ROW_ID", "fts_doc_id", "primary", "gen_clust_index", "order", "a b"),
    *("it's", 'q"q', "b`q", "back\\", "100%", "$$", "größe", "名" * 20, "名" * 55, "😀", "end "),
    *("n" * 63, "n" * 70, "t0_pkey", "sqlite_x", "C1", "#mysql50#x", "?", ":a", "{x}", "a;b", "--"),
)
DEFAULTS = {
    **dict.fromkeys(("smallint", "integer", "bigint", "int8", "decimal(9,2)", "money(16)"), "-1"),
    **dict.fromkeys(("decimal(32)", "decimal(32,31)", "float", "smallfloat"), "0.5"),
    **{f"{kind}({n})": "'x'" for kind in ("char", "varchar") for n in (1, 10, 63, 255)},
    **{f"lvarchar({n})": "user" for n in (700, 2048, 30000)},
    "nchar(12)": "'é'",
    "boolean": "'f'",
    "date": "today",
    **{
        f"datetime {fields}": f"current {fields}"
        for fields in ("year to day", "year to fraction(5)", "hour to minute", "month to day")
    },
    "interval day(3) to second": "interval(1 02:03:04) day(3) to second",
    "interval year to month": "interval(-1-2) year to month",
}
TYPES = (*DEFAULTS, "serial", "bigserial", "text", "byte", "clob")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def generated(random):
    def name(usual, taken):
        odd = random.choice(NAMES)
        taken.append(odd if random.random() < oddness and odd not in taken else usual)
        return quoted(taken[-1])

    oddness, tables, keys, statements = random.choice((0, 0.05, 0.3)), [], [], []
    for number in range(4):
        table, taken = name(f"t{number}", tables), []
        width = random.choice((3, 5, 8, 8, 12, 70, 190, 230))
        choices = TYPES if width < 20 else random.sample(sorted(DEFAULTS), 3)
        types = {name(f"c{n}", taken): random.choice(choices) for n in range(min(width, 12))}
        types |= {f"c{n}": random.choice(choices) for n in range(12, width)}
        plain = [column for column, type_ in types.items() if type_ not in TYPES[-3:]]
        lines = [
            f"{column} {type_}"
            + f" default {DEFAULTS.get(type_)}" * (type_ in DEFAULTS and random.random() < 0.4)
            + " not null" * (random.random() < 0.3)
            + f" check ({column} is not null)" * (random.random() < 0.1)
            for column, type_ in types.items()
        ]
        for kind in ("primary key", "unique") if plain else ():
            key = random.sample(plain, random.randint(1, min(2, len(plain))))
            if random.random() < 0.7:
                lines.append(f"{kind} ({', '.join(key)})")
                keys.append((table, {column: types[column] for column in key}))
        for link, (parent, key) in enumerate(random.sample(keys, min(2, len(keys)))):
            own = [f"f{link}_{n}" for n in range(len(key))]
            for column, type_ in zip(own, key.values(), strict=True):
                like = type_.replace("serial", "int") if random.random() < 0.8 else "bigint"
                lines.append(f"{column} {like}")
            lines.append(
                f"foreign key ({', '.join(own[::-1])}) references {parent} "
                f"({', '.join(reversed(key))}){' on delete cascade' * random.randint(0, 1)} "
                f"constraint {name(f'fk{link}', [])}"
            )
        statements.append(f"create table {table} ({', '.join(lines)})")
        for n in range(random.choice((2, 2, 2, 70)) * bool(plain)):
            parts = ", ".join(random.sample(plain, random.randint(1, min(3, len(plain)))))
            unique = "unique " * (random.random() < 0.2)
            statements.append(f"create {unique}index {name(f'i{n}', [])} on {table} ({parts})")
        statements.append(f"create view {name(f'v{number}', tables)} as select * from {table}")
        statements.append(f"create sequence {name(f's{number}', tables)}")
    return ";\n".join(statements)


@on_real_engines
@pytest.mark.parametrize("seed", sorted(SEEDS))
def test_a_script_runs_or_the_command_says_why_not(oni_ddl, target, seed):
    script, said = oni_ddl(target.name, text=generated(Random(seed)), code=None)
    if not script:
        refused = [line.partition("informix.")[2].partition(": ")[0] for line in said.splitlines()]
        config = {"sink": {"tables": {"exclude": [name for name in refused if name]}}}
        script, said = oni_ddl(target.name, config=config, code=None)
        if "selects none" in said:
            return
        assert script, said
    target.run_script(script)
    finishing = oni_ddl(target.name, "--post-load").stdout
    for _ in range(2):
        target.run_script(finishing)


def table_of(count, type_):
    return f"create table t ({', '.join(f'c{n} {type_}' for n in range(count))})"


@pytest.mark.parametrize(
    ("target", "text", "why"),
    [
        ("mysql", table_of(220, "char(10)"), "its row takes 9072 bytes"),
        ("mariadb", table_of(500, "decimal(32)"), "narrower types in sink.types"),
        ("mysql", table_of(1018, "smallint"), "only 1017 columns"),
        ("postgres", table_of(1601, "smallint"), "only 1600 columns"),
        ("postgres", "create table t (xmin int)", "keeps the column name 'xmin'"),
        ("mariadb", 'create table t (a int, "A" int)', "another column's name"),
        ("mysql", "create table t (k lvarchar(800) primary key)", "too long for mysql"),
    ],
    ids=lambda value: value[:30],
    indirect=["target"],
)
def test_a_table_that_the_server_would_refuse_is_refused(oni_ddl, target, text, why, monkeypatch):
    script, said = oni_ddl(target.name, text=text, code=1)
    assert (script, why in said) == ("", True), said
    monkeypatch.setattr("oni_sinks.naming.Naming.faults", lambda *_: [])
    with pytest.raises(target.connection.Error):
        target.run_script(oni_ddl(target.name).stdout)


@on("mysql", "mariadb")
def test_the_remedy_for_a_wide_row_works(oni_ddl, target):
    narrowed = range(40 * (target.name == "mysql"))
    config = {"sink": {"types": {f"t.c{n}": "VARCHAR(10) COLLATE latin1_bin" for n in narrowed}}}
    target.run_script(oni_ddl(target.name, text=table_of(220, "char(10)"), config=config).stdout)
    target.query(f"INSERT INTO t VALUES ({', '.join([repr('é' * 10)] * 220)})")


@pytest.mark.parametrize(
    ("target", "columns", "why"),
    [
        ("postgres", {"xmin": "integer"}, "keeps the column name 'xmin'.*transform"),
        ("mysql", {f"c{n}": "char(10)" for n in range(220)}, "its row takes.*sink.types"),
    ],
    ids=["name", "width"],
    indirect=["target"],
)
def test_the_sink_says_why_it_cannot_create_a_table(direct, columns, why):
    table = direct.capture.table("t", columns)
    direct.capture.insert(table, dict.fromkeys(columns))
    with pytest.raises(OniError, match=why):
        direct.apply()
