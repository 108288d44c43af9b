"""The steps. Each can be repeated, and only the last changes the target's tables."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from more_itertools import chunked

from oni_shared.config import Config
from oni_shared.errors import OniError
from oni_sinks.drivers.base import TargetError
from oni_tools.cutover.hindrances import hindrances
from oni_tools.cutover.quiet import Glance, glance, open_writers
from oni_tools.cutover.report import FinalPosition, Report
from oni_tools.ddl.engines import engine_of
from oni_tools.ddl.inventory import from_source
from oni_tools.ddl.post_load import post_load_steps
from oni_tools.ddl.script import place
from oni_tools.ddl.steps import Step
from oni_tools.verify.report import summary
from oni_tools.verify.run import Verification

_PROBES_A_QUERY = 100
_MOST_NAMED = 3


@dataclass
class Cutover:
    config: Config
    verification: Verification
    report: Report
    quiet_seconds: float
    show: Callable[[str], None]

    def __post_init__(self) -> None:
        self._pipeline = self.verification.pipeline
        self._target = self._pipeline.target
        self._engine = engine_of(self._target.dialect)

    def preview(self) -> None:
        pipeline, report, tables = self._pipeline, self.report, self.verification.tables
        now, steps = glance(pipeline), self._schema_steps()
        report.obstacles += hindrances(self.verification, now.published)
        whole = len(tables) - len(self.verification.proved(pipeline.sink_rows()))
        self._say(f"Would confirm that nothing writes to the source for {self.quiet_seconds:g} s.")
        self._say("Would wait until the sink has applied all of it.")
        self._say(f"Would verify what has changed in {len(tables) - whole} table(s).")
        if whole:
            self._say(
                f"Would read {whole} table(s) whole. To keep that out of the outage, first run: "
                f"oni verify {report.target}"
            )
        self._say(f"Would set {_counted(steps)}.")
        self._note_what_is_left(steps)

    def execute(self) -> None:
        """Raises OniError for what is in the way."""
        pipeline, report = self._pipeline, self.report
        _require_quiet(open_writers(pipeline))
        first = glance(pipeline)
        if not pipeline.source.is_export:
            time.sleep(self.quiet_seconds)
        last = self._still(first)
        self._say("The source is quiet.")
        pipeline.wait_for_sink(last.published.mark)
        self._require_whole(last)
        self._say("The sink has applied all of it, and every table is streaming.")
        self._verify(last)
        steps = self._schema_steps()
        self._set_counters(steps)
        self._say(f"Set {_counted(steps)}.")
        self._note_what_is_left(steps)
        self._require_whole(self._still(first))
        sinks, published = pipeline.sink_rows(), last.published
        offsets = {partition: row["next_offset"] for partition, row in sinks.items()}
        mark = min(row["last_mark"] for row in sinks.values())
        lsn = f"{published.position.commit_lsn:#x}"
        report.position, report.is_done = FinalPosition(lsn, published.seq, mark, offsets), True

    def _say(self, text: str) -> None:
        self.report.steps.append(text)
        self.show(text)

    def _still(self, earlier: Glance) -> Glance:
        now = glance(self._pipeline)
        _require_quiet(now.stirrings(earlier))
        return now

    def _require_whole(self, now: Glance) -> None:
        if found := list(hindrances(self.verification, now.published)):
            raise OniError("\n".join(found))

    def _verify(self, now: Glance) -> None:
        reports = []
        for each in self.verification.reports(now.published):
            reports.append(each)
            self.report.tables.append(each.to_json())
            if each.is_whole or not each.agrees:
                self.show("\n".join(each.lines()))
        if not all(each.agrees for each in reports):
            mending = f"oni verify {self.report.target} --since-last --repair"
            raise OniError(f"{summary(reports)} To mend them: {mending}")
        self._say(summary(reports))

    def _schema_steps(self) -> list[Step]:
        inventory = from_source(self.config.source, is_whole=True)
        placement = place(inventory, self.config, self.report.target, self._target.dialect)
        return post_load_steps(placement, self._engine)

    def _set_counters(self, steps: Sequence[Step]) -> None:
        with self._target.aside() as target:
            for statement in self._engine.session:
                target.execute(statement)
            for step in (step for step in steps if step.belongs_to("counters")):
                try:
                    for statement in step.action.statements:
                        target.execute(statement)
                    target.commit()
                except TargetError as error:
                    raise OniError(f"Cannot set the {step.kind} of {step.name}: {error}.") from None

    def _note_what_is_left(self, steps: Sequence[Step]) -> None:
        left, dialect = self.report.left_to_you, self._target.dialect.name
        lacking = self._lacking(
            [s for s in steps if s.action.lacking and not s.belongs_to("counters")]
        )
        for phase in dict.fromkeys(step.phase for step in lacking):
            names = [f"{step.kind} {step.name}" for step in lacking if step.phase == phase]
            more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
            left.append(
                f"The target lacks: {', '.join(names[:_MOST_NAMED])}{more}. "
                f"Run the script of: oni ddl --to {dialect} --post-load --phase {phase}"
            )
        left += (step.remark for step in steps if step.omission and step.phase == "counters")
        if others := sum(bool(step.omission) for step in steps if step.phase != "counters"):
            left.append(f"{others} other object(s) are not carried. See: oni assess --to {dialect}")

    def _lacking(self, steps: Sequence[Step]) -> list[Step]:
        found = []
        for some in chunked(steps, _PROBES_A_QUERY):
            [answers] = self._target.query(f"SELECT {', '.join(s.action.lacking for s in some)}")
            found += [step for step, is_lacking in zip(some, answers, strict=True) if is_lacking]
        self._target.rollback()
        return found


def _require_quiet(stirrings: Sequence[str]) -> None:
    if stirrings:
        raise OniError(f"The source is not quiet: {'; '.join(stirrings)}. Stop its writers.")


def _counted(steps: Sequence[Step]) -> str:
    kinds = Counter(step.kind for step in steps if step.phase == "counters" and not step.omission)
    return f"{kinds['counter']} serial counter(s) and {kinds['sequence']} sequence(s)"
