"""One client's state, and the statements that it runs."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from tests.standin import cdc, ddl, dml, locks
from tests.standin.datatypes import INTEGER, STRING
from tests.standin.queries import Compiler
from tests.standin.schema import DEFAULT_LOCALE, catalog_locale, encoding_of
from tests.standin.tokens import SqlError, Tokens
from tests.standin.transaction import Transaction

_DML = {"insert": 6, "update": 4, "delete": 5, "merge": 140, "truncate": 116}
_DDL = {"create": 14, "drop": 15, "alter": 29, "rename": 30}
_CONTROL = {"begin": 34, "commit": 35, "rollback": 36, "set": 48, "lock": 22, "database": 1}
_CONTROL |= {"savepoint": 137, "release": 138, "close": 31, "unlock": 23}
_WITHOUT_EFFECT = ("revoke", "execute procedure ifx_allow_newline")
_READ_ONLY_SERVER = -26097


class Plan(NamedTuple):
    kind: int
    """The statement type in a DESCRIBE."""
    run: Callable
    """Returns rows if there are columns, and otherwise a count or None."""
    columns: tuple = ()
    files: tuple = ()
    """The client's files that the statement reads."""


class Session:
    def __init__(self, engine, user, environment, pid):
        self.engine, self.user, self.pid = engine, user, pid
        self.id = next(engine.numbers)
        self.environment = environment
        self.database = self.transaction = None
        self.isolation, self.lock_wait, self.last_serial = "committed", 0, 0
        self.buffers_log, self._uses_last_committed = False, engine.traits.uses_last_committed
        self.files_received, self.files_to_send = {}, {}
        self.closed = False
        engine.sessions.append(self)

    @property
    def delimident(self):
        return self.environment.get("DELIMIDENT", "n").lower() != "n"

    @property
    def locale(self):
        name = self.environment.get("DB_LOCALE")
        return name and catalog_locale(name)

    @property
    def effective_locale(self):
        return self.locale or (self.database.locale if self.database else DEFAULT_LOCALE)

    @property
    def encoding(self):
        return encoding_of(self.effective_locale)

    @property
    def reads_last_committed(self):
        is_imposed = self._uses_last_committed and self.isolation == "committed"
        return is_imposed or self.isolation == "last committed"

    def may_open(self, database):
        is_exempt = database.name == "syscdcv1" and self.engine.traits.syscdcv1_takes_any_locale
        return is_exempt or self.locale in (None, database.locale)

    def open(self, name):
        database = self.engine.database(name.partition("@")[0].lower())
        if not self.may_open(database):
            raise SqlError(-23197)
        self.database, self.buffers_log = database, database.buffered
        self.isolation = "repeatable" if database.ansi else "committed"

    def close(self, orderly=False):
        """A client that vanishes leaves its CDC sessions behind."""
        if self.closed:
            return
        self.closed = True
        if self.transaction:
            self.end(commit=False)
        for capture in list(self.engine.captures.values()):
            if orderly and capture.owner is self:
                del self.engine.captures[capture.id]
        self.engine.sessions.remove(self)
        self.engine.changed.notify_all()

    def database_named(self, name):
        if not (name or self.database):
            raise SqlError(-349)
        return self.engine.database(name or self.database.name)

    def table(self, database, owner, name):
        if table := self.database_named(database).find(owner, name, self.user):
            return table
        raise SqlError(-206, f"{owner}.{name}" if owner else name, -111)

    def begin(self):
        if not self.database_named(None).logged:
            raise SqlError(-256)
        if self.transaction:
            raise SqlError(-535)
        self.transaction = Transaction(self.engine, self)

    def begin_if_ansi(self, tokens):
        """There any statement begins a transaction, as soon as it is prepared."""
        is_due = self.database and self.database.ansi and not self.transaction
        if is_due and not tokens.sees("begin", "commit", "rollback", "database", "close"):
            self.begin()

    def close_cursor(self):
        if self.transaction:
            self.transaction.under_cursor = set()

    def end(self, commit):
        transaction, self.transaction = self._open_transaction(), None
        transaction.commit() if commit else transaction.roll_back()

    def execute(self, sql, bound):
        """The plan and its result, after waiting for locks as long as the lock mode allows."""
        deadline = time.monotonic() + self.lock_wait
        while not self.closed:
            try:
                plan = self.plan(sql, bound)
                result = plan.run()
            except locks.Locked as error:
                if time.monotonic() >= deadline:
                    raise SqlError(
                        error.code, error.near, -154 if self.lock_wait else error.isam
                    ) from None
                self.engine.changed.wait(min(deadline - time.monotonic(), 1))
            else:
                self.engine.changed.notify_all()
                return plan, result
        raise ConnectionAbortedError

    def plan(self, sql, bound=None):
        tokens = Tokens(sql, self.delimident)
        compiler = Compiler(self, tokens, bound)
        self.begin_if_ansi(tokens)
        if tokens.take(*_WITHOUT_EFFECT):
            return Plan(18, lambda: None)
        if tokens.take("grant"):
            return Plan(18, lambda: ddl.grant(compiler))
        if tokens.take("update statistics"):
            return Plan(18, lambda: ddl.update_statistics(compiler))
        if tokens.sees("select"):
            query, items = compiler.select()
            tokens.finish()
            return Plan(2, lambda: self._select(compiler, query), [(i.name, i.type) for i in items])
        if tokens.take("execute function", "execute procedure"):
            return self._routine(compiler)
        verb = tokens.next().text
        if verb in _CONTROL:
            # A client must not take going back to a savepoint for the transaction's end.
            partial = verb == "rollback" and any(tokens.sees("to", ahead=n) for n in (0, 1))
            return Plan(139 if partial else _CONTROL[verb], lambda: self._control(verb, tokens))
        if verb not in _DML | _DDL:
            tokens.fail()
        if self.engine.role not in ("standard", "primary"):
            raise SqlError(_READ_ONLY_SERVER)
        if verb in _DDL:
            return Plan(_DDL[verb], lambda: getattr(ddl, verb)(compiler))
        action = getattr(dml, verb)(compiler)
        tokens.finish()
        return Plan(_DML[verb], lambda: self._write(action, verb), files=compiler.files)

    def _select(self, compiler, query):
        rows = compiler.run(query)
        locks.share_rows(self, compiler.tables_read)
        return rows

    def _routine(self, compiler):
        tokens, start = compiler.tokens, compiler.tokens.at
        database, _, name = tokens.qualified()
        if not name.startswith("cdc_"):
            tokens.at = start
            item = compiler.expression()
            return Plan(56, lambda: compiler.run(f"select {item.sql}"), [(item.name, item.type)])
        items = [] if tokens.take("( )") else tokens.bracketed(compiler.expression)
        tokens.finish()
        call = cdc.resolve(self, self.database_named(database), name, len(items))
        arguments = f"select {', '.join(item.sql for item in items)}"
        column = ("(expression)", STRING if name == "cdc_errortext" else INTEGER)
        return Plan(56, lambda: [(call(compiler.run(arguments)[0]),)], [column])

    def _write(self, action, verb):
        transaction = self.transaction or Transaction(self.engine, self)
        mark = len(transaction.steps)
        try:
            count = action(transaction)
            transaction.settle(mark, truncating=verb == "truncate")
        except Exception:
            transaction.roll_back_to(mark) if self.transaction else transaction.roll_back()
            raise
        if not self.transaction:
            transaction.commit()
        is_reported = self.database.ansi and self.engine.traits.sends_no_rows_as_an_error
        if is_reported and verb in ("update", "delete") and not count:
            raise SqlError(100)
        return count

    def _open_transaction(self, error=-255):
        if not self.transaction:
            raise SqlError(error)
        return self.transaction

    def _control(self, verb, tokens):
        tokens.take("work")
        if verb == "begin":
            self.begin()
        elif verb == "savepoint":
            transaction, name = self._open_transaction(), tokens.name()
            transaction.savepoints.pop(name, None)
            transaction.savepoints[name] = len(transaction.steps)
        elif verb == "release":
            tokens.expect("savepoint")
            self._open_transaction().savepoints.pop(tokens.name(), None)
        elif verb == "rollback" and tokens.take("to savepoint"):
            self._open_transaction().roll_back_to_savepoint(tokens.name())
        elif verb in ("commit", "rollback"):
            tokens.finish()
            self.end(commit=verb == "commit")
        elif verb == "lock":
            tokens.expect("table")
            table = self.table(*tokens.qualified())
            self._open_transaction(-524).lock(table, bool(tokens.take("in exclusive")))
        elif verb in ("database", "close"):
            self.database = None
            if verb == "database":
                self.open(tokens.name())
        elif verb == "set":
            self._set(tokens)

    def _set(self, tokens):
        """Settings that make no difference here are taken and ignored."""
        if tokens.take("isolation"):
            tokens.take("to")
            level = tokens.expect("dirty", "committed", "cursor", "repeatable")
            self.isolation = (tokens.take("read") and tokens.take("last committed")) or level
        elif tokens.take("environment uselastcommitted"):
            self._uses_last_committed = tokens.next().text.lower() != "none"
        elif mode := tokens.take("log", "buffered log"):
            self.buffers_log = mode != "log"
        elif tokens.take("lock mode to not wait"):
            self.lock_wait = 0
        elif tokens.take("lock mode to wait"):
            self.lock_wait = math.inf if tokens.peek().kind == "end" else tokens.integer()
        elif tokens.take("constraints all deferred"):
            self._open_transaction().deferring = True
        elif tokens.take("constraints all immediate"):
            self._open_transaction().check()
            self.transaction.deferring = False
