"""Tries on a target what its sink will do, and leaves it as it was."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress

from oni_producer.model.catalog import SCRATCH
from oni_shared.errors import OniError
from oni_shared.schema import Column, Table
from oni_shared.types import parse_type
from oni_sinks.dialects.base import TableName
from oni_sinks.dialects.layout import Layout
from oni_sinks.drivers import catalog
from oni_sinks.drivers.base import Target, TargetError
from oni_sinks.intake.fit import Fit
from oni_sinks.naming import Naming
from oni_sinks.state.fillers import Fillers
from oni_sinks.writing.replica import Replica
from oni_sinks.writing.suspension import Suspension
from oni_tools.doctor.checks import Findings
from oni_tools.doctor.grants import grants_of, remedy
from oni_tools.scratch_ledgers import FIRST_LEDGERS, LEDGERS

_SAMPLE = Table("oni", "sample", (Column("n", parse_type("integer")),))


class TargetTrial:
    def __init__(self, target: Target, findings: Findings, will_load: bool) -> None:
        self._target, self._dialect, self._findings = target, target.dialect, findings
        self._sink, self._will_load = target.config.sink, will_load
        self._grants = grants_of(self._dialect.name)
        own = getattr(getattr(target.config.target, target.name), "user", "")
        self._user = target.query(self._grants.user)[0][0] if self._grants.user else own
        self._told: set[str] = set()
        self._needed: set[str] = set()
        """The schemas in which the sink has a table to create."""

    def run(self, tables: Sequence[Table]) -> str:
        """Notes each failure. Returns what it tried, in words."""
        target = self._target
        schema = self._default_schema()
        naming = Naming(self._sink, self._dialect, schema)
        self._try_own_tables(schema)
        wanted = [table for table in tables if naming.is_wanted(table.owner, table.name)]
        if target.name not in self._findings.failed:
            self._try_tables(naming, wanted)
        schemas = {naming.target_name(t.owner, t.name).schema for t in wanted} or {schema}
        for each in sorted(self._needed | (schemas if self._sink.create_tables else set())):
            self._try_new_table(each)
        tried = f"all {len(wanted)} table(s)" if wanted else "its own tables, and knows no others"
        return f"The sink can write {tried}. Tables go to {schema}."

    def _default_schema(self) -> str:
        try:
            return catalog.default_schema(self._target)
        except TargetError as error:
            grant = self._grants.create.format(schema="public", user=self._user)
            raise OniError(f"{error}. Run: {grant}") from None

    def _try_own_tables(self, schema: str) -> None:
        for table in LEDGERS:
            name = TableName(schema, self._dialect.fold(table.name))
            with self._trying(name):
                if layout := catalog.describe(self._target, name):
                    self._try_writes(name, [column.name for column in layout.columns])
                elif table in FIRST_LEDGERS:
                    self._needed.add(schema)

    def _try_tables(self, naming: Naming, tables: Sequence[Table]) -> None:
        target = self._target
        fillers = Fillers(target, self._sink.group_of(target.name))
        keys, fit, suspension = (
            catalog.foreign_keys(target),
            Fit(target, naming),
            Suspension(target),
        )
        sources: dict[TableName, Table] = {}
        for table in tables:
            name = naming.target_name(table.owner, table.name)
            with self._trying(name):
                if (other := sources.setdefault(name, table)) is not table:
                    raise OniError(
                        f"{other.full_name} and {table.full_name} would both land in {name}. "
                        "Part them with sink.schemas or sink.tables."
                    )
                fillers.check(name)
                if (layout := catalog.describe(target, name, keys)) is None:
                    self._try_creating(naming, name, table)
                    continue
                replica = Replica(self._dialect, table, fit.usable(table, layout))
                self._check_required(replica)
                self._try_writes(name, replica.names(replica.writable(table.types)), replica)
                catalog.check_policies(target, name)
                self._check_lacks(replica)
                awaits_load = self._will_load and not fillers.has(name)
                self._check_foreign_keys(layout, suspension, awaits_load)
                if awaits_load:
                    fillers.check_emptying(name)

    def _try_writes(
        self, name: TableName, columns: Sequence[str], replica: Replica | None = None
    ) -> None:
        """Statements that meet no row, and that the server checks like any other."""
        target, dialect, table = self._target, self._dialect, self._dialect.qualify(name)
        listed, identities = dialect.column_list(columns), replica.identities if replica else set()
        with target.giving_identities(name) if identities else nullcontext():
            target.execute(
                f"INSERT INTO {table} ({listed}) {dialect.insert_override}"
                f"SELECT {listed} FROM {table} WHERE 1 = 0"
            )
        fixed = replica.names(identities) if replica else ()
        if quoted := [dialect.quote(column) for column in columns if column not in fixed]:
            assigned = ", ".join(f"{column} = {column}" for column in quoted)
            target.execute(f"UPDATE {table} SET {assigned} WHERE 1 = 0")
        target.execute(dialect.delete(name, "1 = 0"))

    def _try_creating(self, naming: Naming, name: TableName, table: Table) -> None:
        if not self._sink.create_tables:
            raise OniError(f"There is no table {name}. Create it, or set sink.create_tables: true.")
        self._needed.add(name.schema)
        if faults := naming.faults(table):
            raise OniError("\n".join(faults))
        if chosen := naming.chosen_types(table):
            self._try_new_table(name.schema, table, chosen)

    def _try_new_table(
        self, schema: str, table: Table = _SAMPLE, chosen: dict[str, str] | None = None
    ) -> None:
        """Where DDL commits by itself, this table is there for a moment."""
        target, dialect = self._target, self._dialect
        name = TableName(schema, dialect.fold(f"{SCRATCH}{secrets.token_hex(4)}"))
        removal, extra = self._grants.removal.format(table=dialect.qualify(name)), dialect.fold("m")
        doing = f"Cannot create {table.name if chosen else 'and alter a table'} in {schema}"
        with self._trying(name, self._grants.create, doing, schema in self._needed):
            if self._grants.checks_removal_first:
                target.execute(removal)
            target.execute(
                catalog.as_demanded(target, dialect.create_table(name, table, chosen), table)
            )
            if not dialect.transactional_ddl:
                target.commit()
            try:
                if not chosen:
                    type_, column = dialect.column_type(table.types["n"]), dialect.quote(extra)
                    adding = dialect.alterations["add"]
                    target.execute(
                        adding.format(table=dialect.qualify(name), column=column, type=type_)
                    )
                    target.execute(dialect.insert(name, [extra]), [1])
                    self._try_writes(name, [extra])
                    self._try_trigger(name)
            finally:
                target.rollback()
                if catalog.exists(target, name):
                    target.execute(removal)
                    target.commit()

    def _try_trigger(self, name: TableName) -> None:
        try:
            self._target.execute(self._grants.trigger.format(table=self._dialect.qualify(name)))
        except TargetError as error:
            if "error 1142" in str(error):
                schema = self._dialect.quote(name.schema)
                self._tell(
                    "The sink sees no triggers, and so would show them only a batch's net changes. "
                    f"Run: GRANT TRIGGER ON {schema}.* TO {self._user}",
                    is_failure=False,
                )

    def _check_lacks(self, replica: Replica) -> None:
        given = self._dialect.qualify(replica.name), "\x01".join(replica.names(replica.columns))
        query = self._grants.lacks
        for is_needed, problem, statement in self._target.query(query, given) if query else ():
            if is_needed or self._sink.schema_changes != "stop":
                self._tell(f"{replica.name}: {problem}. Run: {statement}", is_needed)

    def _check_required(self, replica: Replica) -> None:
        """A trigger may fill them."""
        layout, query = replica.layout, self._grants.required
        filled = {
            *replica.names(replica.columns),
            *(c.name for c in layout.columns if c.is_computed),
        }
        for (column,) in self._target.query(query, layout.name) if query else ():
            if column not in filled:
                self._tell(
                    f"{layout.name}.{column} takes no NULL and has no default, and the source has "
                    "no such column. Give it a default, or let it take NULL.",
                    not layout.has_triggers,
                )

    def _check_foreign_keys(
        self, layout: Layout, suspension: Suspension, awaits_load: bool
    ) -> None:
        if not layout.has_foreign_keys or suspension.is_possible(layout):
            return
        advice = f"Drop them until the load has ended, since {suspension.lack}."
        if self._dialect.lifts_foreign_keys:
            table = self._dialect.qualify
            children = dict.fromkeys(k.child for k in (*layout.references, *layout.referrers))
            parents = dict.fromkeys(k.parent for k in (*layout.references, *layout.referrers))
            advice = (
                f"Run: GRANT SET ON PARAMETER session_replication_role TO {self._user}\n"
                f"Or, with no superuser: GRANT REFERENCES ON {', '.join(map(table, parents))} "
                f"TO {self._user}"
            ) + "".join(f"; ALTER TABLE {table(child)} OWNER TO {self._user}" for child in children)
        problem = f"A load or a repair of {layout.name} must suspend its foreign keys, and cannot."
        self._tell(f"{problem} {advice}", awaits_load)

    @contextmanager
    def _trying(
        self, name: TableName, grant: str | None = None, doing: str = "", is_needed: bool = True
    ) -> Iterator[None]:
        """A failure ends only the block, and all that it did is undone."""
        self._target.rollback()
        self._target.begin()
        try:
            yield
        except TargetError as error:
            quote = self._dialect.quote
            names = {"schema": quote(name.schema), "table": self._dialect.qualify(name)}
            template = remedy(str(error), self._grants.write if grant is None else grant)
            advice = template.format(user=self._user, **names)
            self._tell(f"{doing or f'Cannot write {name}'}: {error}. {advice}", is_needed, advice)
        except OniError as error:
            self._tell(str(error), is_needed)
        finally:
            with suppress(TargetError):
                self._target.rollback()

    def _tell(self, text: str, is_failure: bool, advice: str = "") -> None:
        """One line for each remedy."""
        if (advice or text) not in self._told:
            self._told.add(advice or text)
            if is_failure:
                self._findings.fail(self._target.name, text.strip())
            else:
                self._findings.note("warn", self._target.name, text.strip())
