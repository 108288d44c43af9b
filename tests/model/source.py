"""A source database in memory. It runs statements, checks as Informix does, and logs each row.

No product code decides a row. A statement is a plain tuple, so that a case can be printed, and any
list of them can run: a transaction that breaks a constraint is rolled back.
"""

from itertools import count

POISON = 13
"""A value of `v` that some targets refuse until they are mended."""
UPPER = 100
"""Added to an id that is spelled as text, it gives the same letter in upper case."""


class IllegalError(Exception):
    pass


class Source:
    """`parent(id, code, v, doc)`, `child(id, parent, v)` and `bag(parent, v)`, which has no key.

    A row also has `self`, which stays with it wherever it moves, and `since`: when it got its key.
    """

    def __init__(self, shape):
        self.shape = shape
        self.keys = {
            "parent": ("id",),
            "child": ("parent", "id") if shape["child_key_has_parent"] else ("id",),
            "bag": (),
        }
        self.rows = {"parent": [], "child": [], "bag": []}
        self._clock = count(1)
        self._log = []

    def commit(self, statements, is_deferred):
        """Returns the changes, each (table, before, after). None after a rollback."""
        saved, self._log = self.copy(), []
        try:
            for verb, *arguments in statements:
                getattr(self, f"_{verb}")(*arguments)
                if not is_deferred:
                    self._check()
                if verb == "truncate":
                    break
            self._check()
        except IllegalError:
            self.rows = saved
            return None
        return self._log

    def copy(self):
        return {table: list(map(dict, rows)) for table, rows in self.rows.items()}

    def image(self, row):
        return {name: value for name, value in row.items() if name not in ("self", "since", "doc")}

    def key(self, table, row):
        return tuple(row[name] for name in self.keys[table])

    def _insert(self, table, values):
        now = next(self._clock)
        row = dict(values, self=now, since=now, doc=f"d{now}")
        self.rows[table].append(row)
        self._log.append((table, None, self.image(row)))

    def _update(self, table, column, mapping, where, is_descending):
        """SET column = CASE column WHEN ... END, as a shift, a swap or a rotation."""
        mapping = dict(mapping)
        for row in self._scan(table, where, is_descending):
            if row[column] in mapping:
                self._change(table, row, {column: mapping[row[column]]})

    def _rewrite(self, where):
        """Only the large object."""
        for row in self._scan("parent", where, False):
            self._change("parent", row, {"doc": f"d{next(self._clock)}"})

    def _delete(self, table, where, children_first, most=None):
        doomed = self._scan(table, where, False)[:most]
        ids = {row["id"] for row in doomed} if table == "parent" and self.shape["cascades"] else ()
        orphans = [(t, r) for t in ("child", "bag") for r in self.rows[t] if r["parent"] in ids]
        own = [(table, row) for row in doomed]
        for name, row in orphans + own if children_first else own + orphans:
            self._as_first_of_equals(name, row)
            self.rows[name] = [other for other in self.rows[name] if other is not row]
            self._log.append((name, self.image(row), None))

    def _reinsert(self, table, number, v, inserts_first):
        """A new row takes the place of one, whose children stay if nothing cascades."""
        for row in self._scan(table, None, False)[number : number + 1]:
            values = self.image(row) | {"v": v}
            if inserts_first:
                self._insert(table, values)
            self._delete(table, ("self", row["self"], row["self"]), False)
            if not inserts_first:
                self._insert(table, values)

    def _truncate(self, table):
        if table == "parent" and (self.rows["child"] or self.rows["bag"]):
            raise IllegalError
        self.rows[table] = []
        self._log.append((table, None, None))

    def _scan(self, table, where, is_descending):
        column, low, high = where or ("v", 0, POISON)
        found = (row for row in self.rows[table] if low <= (row[column] or 0) <= high)
        return sorted(found, key=lambda row: self.key(table, row), reverse=is_descending)

    def _change(self, table, row, values):
        self._as_first_of_equals(table, row)
        before, key = self.image(row), self.key(table, row)
        row.update(values)
        if self.key(table, row) != key:
            row["since"] = next(self._clock)
        self._log.append((table, before, self.image(row)))

    def _as_first_of_equals(self, table, row):
        """The log cannot tell equal rows apart, so by definition the first one changes."""
        equals = (other for other in self.rows[table] if self.image(other) == self.image(row))
        first = min(equals, key=lambda other: other["since"])
        for name in ("self", "since"):
            first[name], row[name] = row[name], first[name]

    def _check(self):
        parents, children = self.rows["parent"], self.rows["child"]
        ids = {row["id"] for row in parents}
        unique = [[row["id"] % UPPER for row in parents], [self.key("child", r) for r in children]]
        if self.shape["code"] != "plain":
            unique.append([row["code"] for row in parents])
        if any(len(set(values)) < len(values) for values in unique):
            raise IllegalError
        if any(row["parent"] not in (*ids, None) for row in (*children, *self.rows["bag"])):
            raise IllegalError
