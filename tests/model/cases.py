"""Draws a case from a seed: the tables' shape, the settings, and a list of events."""

from random import Random

from tests.model.source import POISON, UPPER, Source

MODES = ("strict", "strict", "converge", "load", "load", "reprocess", "letters", "replay", "repair")
_IDS = range(1, 8)


def draw(seed, mode=None):
    rng = Random(seed)
    mode = mode or rng.choice(MODES)
    is_strict = mode in ("strict", "letters", "replay")
    shape = {
        "mode": mode,
        "cascades": rng.random() < 0.5,
        "child_key_has_parent": rng.random() < 0.3,
        # Converging refuses to displace a row by a key that only the target has.
        "code": rng.choice(("plain", "unique", "unique", "unique on the target")[: 3 + is_strict]),
        "has_doc": rng.random() < 0.5,
        "folds": rng.random() < 0.15,
        "foreign_keys": rng.choice(("", "plain", "plain", "cascading", "deferrable")),
        "has_notes": rng.random() < 0.6,
        "has_pins": rng.random() < 0.5,
        "triggers": rng.choice(("", "", "", "parent", "child")),
        "has_keys": rng.random() < 0.93,
        "apply": rng.choice(("batched", "batched", "batched", "statements")),
        "on_error": rng.choice(("dead_letter", "skip_statement")) if mode == "letters" else "stop",
        "processes": rng.choice((1, 1, 1, 1, 1, 2, 2, 3)),
        "are_grouped": rng.random() < 0.3,
        "producer_batch": rng.choice((1, 2, 3, 5, 5000)),
        "sink_batch": rng.choice((1, 2, 3, 7, 10_000, 10_000)),
    }
    if not shape["has_keys"]:
        shape |= {"foreign_keys": "", "has_pins": False}
    return {"shape": shape, "events": _Author(rng, shape).events()}


class _Author:
    """Runs what it writes, so that most statements find rows and most transactions commit."""

    def __init__(self, rng, shape):
        self._rng, self._shape = rng, shape
        self._source = Source(shape)

    def events(self):
        rng, mode = self._rng, self._shape["mode"]
        events = [self._commit(self._filling)]
        if mode == "load" and rng.random() < 0.5:
            events += [("forget",), ("load", rng.sample(list(self._source.rows), 3))]
        else:
            events.append(("settle",))
        for _ in range(rng.randint(2, 9)):
            events.append(self._commit(self._transaction))
            events += (self._interlude(mode) for _ in range(rng.choice((0, 0, 1, 2, 3))))
        if mode == "reprocess":
            events += [("settle",), ("reset", rng.choice((0, rng.random())))]
        return list(filter(None, events))

    def _interlude(self, mode):
        rng = self._rng
        tables = rng.sample(list(self._source.rows), rng.randint(1, 3))
        own = {
            "load": [("load", tables), *[("chunk", rng.randint(1, 4))] * 5],
            "reprocess": [("reset", rng.random()), ("load", tables), ("chunk", 3)],
            "letters": [("retry",)],
        }
        usual = [
            *[("publish", rng.randint(1, 3), rng.random() < 0.5)] * 2,
            ("step", rng.randint(1, 9)),
            ("kill", rng.randint(1, 60)),
            ("settle",),
        ]
        return rng.choice(usual + own.get(mode, []))

    def _commit(self, write):
        for _ in range(8):
            statements, is_deferred = write()
            if self._source.commit(statements, is_deferred):
                return "commit", statements, is_deferred
        return None

    def _filling(self):
        rng, first = self._rng, self._rng.randint(1, 3)
        ids = range(first, first + rng.randint(2, 4))
        statements = [("insert", "parent", {"id": n, "code": n, "v": self._v()}) for n in ids]
        if self._shape["code"] == "plain":
            statements = [(*rest, row | {"code": 0}) for *rest, row in statements]
        for n in range(1, rng.choice((1, 1, 3, 4))):
            statements.append(("insert", "child", {"id": n, "parent": rng.choice(ids), "v": 0}))
        for _ in range(rng.choice((0, 0, 3))):
            statements.append(("insert", "bag", {"parent": rng.choice(ids[:2]), "v": 0}))
        return statements, False

    def _transaction(self):
        parts = [self._statements() for _ in range(self._rng.choice((1, 1, 2, 3)))]
        return [statement for part in parts for statement in part], self._rng.random() < 0.5

    def _statements(self):
        rng = self._rng
        table = rng.choice(("parent", "parent", "parent", "child", "child", "bag"))
        ordinal = "parent" if table == "bag" else "id"
        low = rng.choice(_IDS)
        where = rng.choice((None, (ordinal, low, low), (ordinal, low, low + 2), (ordinal, 0, low)))
        chance, is_descending = rng.random(), rng.random() < 0.3
        if chance < 0.17:
            return [("insert", table, self._row(table))] * rng.choice((1, 1, 1 + (table == "bag")))
        if chance < 0.3:
            mapping = [(v, self._v()) for v in (0, 1, POISON)]
            return [("update", table, "v", mapping, where, is_descending)]
        if chance < 0.35:
            return [("rewrite", where if table != "bag" else None)]
        if chance < 0.47:
            most = rng.choice((None, 1))
            return [("delete", table, where or (ordinal, low, low), rng.random() < 0.5, most)]
        if chance < 0.57:
            return [("reinsert", table, rng.randrange(3), self._v(), rng.random() < 0.4)]
        if chance < 0.6:
            return [("truncate", table)]
        if chance < 0.72:
            column = "code" if table == "parent" else "parent"
            return [("update", table, column, self._mapping(table, column), None, is_descending)]
        mapping = self._mapping(table, ordinal)
        statements = [("update", table, ordinal, mapping, None, is_descending)]
        if table == "parent" and rng.random() < 0.7:
            statements += [("update", t, "parent", mapping, None, False) for t in ("child", "bag")]
            rng.shuffle(statements)
        return statements

    def _mapping(self, table, column):
        rng = self._rng
        values = sorted({row[column] for row in self._source.rows[table]} - {None}) or [1]
        some = rng.sample(values, min(len(values), rng.randint(2, 4)))
        choices = [
            [(n, n + 1) for n in values if n % UPPER < 12],
            [(n, n - 1) for n in values if n % UPPER > 1],
            list(zip(some, some[1:] + some[:1], strict=True)),
            [(some[0], rng.choice(_IDS))],
        ]
        is_strict = self._shape["mode"] in ("strict", "letters", "replay")
        if self._shape["folds"] and is_strict and (table, column) == ("parent", "id"):
            choices.append([(n, (m + UPPER) % (2 * UPPER)) for n, m in rng.choice(choices[:3])])
        return rng.choice(choices)

    def _row(self, table):
        rng = self._rng
        parent = rng.choice([row["id"] for row in self._source.rows["parent"]] or [1])
        code = 0 if self._shape["code"] == "plain" else rng.choice(_IDS)
        return {
            "parent": {"id": rng.choice(_IDS), "code": code},
            "child": {"id": rng.choice(_IDS), "parent": parent},
            "bag": {"parent": rng.choice((parent, parent, None))},
        }[table] | {"v": self._v()}

    def _v(self):
        is_poisoned = self._shape["mode"] == "letters" and self._rng.random() < 0.25
        return POISON if is_poisoned else self._rng.choice((0, 0, 0, 1))
