"""What is measured: the workloads' sizes, who runs on each, and the goals."""

from typing import NamedTuple

from benchmarks.oni import RATE, WARM_UP_CHANGES
from benchmarks.workloads import Workload

SINK_MEASURES = ("inserts", "oltp", "hot", "wide", "tables", "keyless", "shift")
MEASURES = (*SINK_MEASURES, "producer", "debezium", "dbexport", "latency", "scaling")
CONTENDERS = ("oni", "oni-fk", "peer", "limit", "ripper", "copy", "copy-bytes", "unsent")
TARGETS = ("postgres", "mariadb")
KAFKA, DEBEZIUM = "kafka", "debezium"
BOTH_PROGRAMS = ("steady", "dbexport")
_SHARES = {"wide": 20, "tables": 10, "keyless": 10, "shift": 5}
_SCALED = ("inserts", "transaction", "tables", "open")
_RIPPER_SHARE = 100
_LATENCY_SECONDS = 20


class Case(NamedTuple):
    """The producer's target is Kafka."""

    workload: Workload
    target: str
    contender: str

    def __str__(self):
        return f"{self.workload}.{self.target}.{self.contender}"

    @property
    def is_repeated(self):
        """The headlines, and the scaling pairs, whose smaller run is too short to trust once."""
        if self.contender == "oni" and self.workload.name in _SCALED:
            return True
        names = ("oltp",) if self.target == "mariadb" else ("inserts", "oltp", "hot", "dbexport")
        return self.workload.name in names and self.contender != "oni-fk"


def case(name, size, target, contender="oni"):
    share = _RIPPER_SHARE if contender == "ripper" else _SHARES.get(name, 1)
    return Case(Workload(name, size // share), target, contender)


def latency_case(size, target):
    changes = WARM_UP_CHANGES + min(_LATENCY_SECONDS * RATE, size // 4)
    return Case(Workload("steady", changes), target, "oni")


def peer_warm_up(size):
    return Workload("oltp", size // 5)


def scaling_pairs(size, target):
    """A tenth and the whole, of the changes, a transaction, the tables and the open ones."""
    return [
        (case(name, size // 10, where), case(name, size, where))
        for name in _SCALED
        for where in (KAFKA, target)
    ]


def groups(measures, contenders, targets, size):
    """Lists of cases that take turns. With no `targets`, MariaDB runs only what has a goal."""
    for name in SINK_MEASURES:
        if "producer" in measures and name in ("inserts", "oltp"):
            yield [case(name, size, KAFKA), *_unsent(name, size, contenders)]
        if "debezium" in measures and name in ("inserts", "oltp"):
            yield [case(name, size, DEBEZIUM)]
        if name in measures:
            for target in targets or (TARGETS if name == "oltp" else TARGETS[:1]):
                able = [each for each in contenders if _can_run(each, name, target)]
                yield [case(name, size, target, contender) for contender in able]
    for target in targets or TARGETS[:1]:
        if "dbexport" in measures:
            # COPY runs again here, since a machine's speed can drift over the minutes between.
            copies = ["copy"] if "copy" in contenders and target == "postgres" else []
            loads = [case("dbexport", size, target, contender) for contender in ("oni", *copies)]
            yield [*loads, *_unsent("dbexport", size, contenders)]
        if "scaling" in measures:
            yield from map(list, scaling_pairs(size, target))
        if "latency" in measures:
            yield [latency_case(size, target)]


def _unsent(name, size, contenders):
    return [case(name, size, KAFKA, "unsent")] if "unsent" in contenders else []


def _can_run(contender, name, target):
    match contender:
        case "unsent":
            return False
        case "oni-fk":
            return name == "oltp"
        case "peer":
            return name not in ("keyless", "shift")
        case "limit":
            return name != "shift" and (name, target) != ("keyless", "mariadb")
        case "ripper":
            return name in ("inserts", "oltp")
        case "copy" | "copy-bytes":
            return (name, target) == ("inserts", "postgres")
    return True


class Goal(NamedTuple):
    """A case's median of a figure, or its ratio to another case's, with any bound."""

    title: str
    figure: str
    case: Case
    other: Case | None
    least: float | None = None
    most: float | None = None


def goals(size):
    def against(name, target, other, least=None, contender="oni"):
        cases = case(name, size, target, contender), case(name, size, target, other)
        return Goal(f"{name}, {target}: {contender} / {other}", "rate", *cases, least)

    for name, least in (("inserts", 3), ("oltp", 2.5)):
        yield against(name, "postgres", "peer", least)
        yield against(name, "postgres", "ripper")
    yield against("inserts", "postgres", "copy")
    yield against("inserts", "postgres", "copy-bytes")
    yield against("oltp", "mariadb", "peer", 2)
    for target in TARGETS:
        yield against("oltp", target, "peer", contender="oni-fk")
    yield against("oltp", "postgres", "oni", 0.8, contender="oni-fk")
    for name, least in (("hot", 2.5), ("wide", 2), ("tables", 2)):
        yield against(name, "postgres", "peer", least)
    for name in SINK_MEASURES:
        yield against(name, "postgres", "limit", 0.6 if name == "inserts" else None)
    yield against("oltp", "mariadb", "limit")
    for name in ("inserts", "oltp"):
        cases = case(name, size, KAFKA), case(name, size, "postgres")
        yield Goal(f"{name}: producer / sink", "rate", *cases, least=0.9)
        events = case(name, size, DEBEZIUM)
        yield Goal(f"{name}: debezium / producer", "rate", events, cases[0], least=0.5)
        yield Goal(f"{name}, debezium: peak MB", "peak_mb", events, None, most=300)
        yield Goal(f"{name}: unsent / sink", "rate", case(name, size, KAFKA, "unsent"), cases[1])
    cases = case("dbexport", size, "postgres"), case("dbexport", size, "postgres", "copy")
    yield Goal("dbexport, postgres: oni / copy", "rate", *cases, least=0.3)
    yield Goal("dbexport: unsent / copy", "rate", case("dbexport", size, KAFKA, "unsent"), cases[1])
    yield Goal("p99 latency, ms", "p99_ms", latency_case(size, "postgres"), None, most=80)
    for tenth, whole in scaling_pairs(size, "postgres"):
        title = f"10x {whole.workload.name}, {'producer' if whole.target == KAFKA else 'sink'}"
        # A sink's first batch is read before its first write, and is a larger share of the tenth.
        figure = "seconds" if whole.target == KAFKA else "seconds_from_claim"
        yield Goal(f"{title}: time", figure, whole, tenth, most=11)
        yield Goal(f"{title}: peak MB", "peak_mb", whole, None, most=300)
