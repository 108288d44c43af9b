import pytest

from oni_producer.informix.catalog import read_catalog
from oni_producer.informix.watch import fingerprints, survey
from oni_producer.model.selection import select_tables

FRAGMENTED = (
    "FRAGMENT BY EXPRESSION PARTITION low (id < 10) IN rootdbs, "
    "PARTITION mid (id < 20) IN rootdbs, PARTITION high (id < 30) IN rootdbs"
)


class Watched:
    def __init__(self, informix, storage=""):
        self._informix = informix
        informix.execute(f"CREATE TABLE t (id INT, v INT) {storage}")
        self._tables = select_tables(read_catalog(informix.connection), (), live=True)
        self.log_full_rows(1)
        [(tabid, table)] = self._tables.items()
        self.noted = {table.full_name: (tabid, fingerprints(informix.connection, [tabid])[tabid])}

    def log_full_rows(self, flag):
        [table] = self._tables.values()
        call = "EXECUTE FUNCTION syscdcv1:informix.cdc_set_fullrowlogging(?, ?)"
        assert self._informix.query(call, f"{self._informix.name}:{table.full_name}", flag) == [
            (0,)
        ]

    def check(self):
        return survey(self._informix.connection, self.noted)


@pytest.mark.parametrize("storage", ["", FRAGMENTED], ids=["whole", "fragmented"])
def test_what_cdc_reports_or_leaves_rows_alone_is_no_alarm(informix, storage):
    watched = Watched(informix, storage)
    for statement in (
        "INSERT INTO t VALUES (1, 1)",
        "TRUNCATE TABLE t",
        "CREATE UNIQUE INDEX i ON t (id)",
        "UPDATE STATISTICS FOR TABLE t",
        "CREATE RAW TABLE other (id INT)",
    ):
        informix.execute(statement)
        assert watched.check() == (watched.noted, {})


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        (["DROP TABLE t"], "dropped"),
        (["DROP TABLE t", "CREATE TABLE t (id INT, v INT)"], "dropped"),
        (["RENAME TABLE t TO u"], "renamed"),
        (["ALTER TABLE t TYPE (RAW)"], "RAW"),
        (["ALTER FRAGMENT ON TABLE t DETACH PARTITION low old"], "detached"),
        (
            ["CREATE TABLE u (id INT, v INT)", "ALTER FRAGMENT ON TABLE t ATTACH u AS (id < 40)"],
            "attached",
        ),
        ([], "full row logging"),
    ],
)
def test_a_change_that_has_no_record_is_found_with_its_cause(informix, statements, cause):
    watched = Watched(informix, FRAGMENTED)
    watched.log_full_rows(0)
    for statement in statements:
        informix.execute(statement)
    sound, causes = watched.check()
    assert (sound, causes.keys()) == ({}, watched.noted.keys())
    assert cause in causes.popitem()[1]


class IntervalCatalog:
    """Answers for a table that is fragmented by interval, with its fragments oldest first."""

    def __init__(self, **fragments):
        self.fragments = fragments

    def query(self, sql):
        if "sysfragments" in sql:
            return [(100, number, "N", name) for name, number in self.fragments.items()]
        if "sysptnhdr" in sql:
            numbers = enumerate(self.fragments.values())
            return [(number, 0x04000000, age, 0, 0, 0, 0) for age, number in numbers]
        return [(100, "informix", "t", 0, 0)]


def test_a_new_interval_is_no_alarm_but_a_purged_or_attached_one_is():
    known = {"informix.t": (100, fingerprints(IntervalCatalog(p0=5, sys_p1=8), [100])[100])}
    grown, causes = survey(IntervalCatalog(p0=5, sys_p1=8, sys_p3=6, sys_p2=9), known)
    assert not causes
    for catalog, last in (
        (IntervalCatalog(p0=5, sys_p2=9), known),
        (IntervalCatalog(p0=5, sys_p1=8, loaded=9), known),
        (IntervalCatalog(p0=5, sys_p1=8, sys_p2=9), grown),
    ):
        assert "attached, detached" in survey(catalog, last)[1]["informix.t"]
