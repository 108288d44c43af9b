"""The `[STATUS]` and `[LSN]` lines."""

import logging
from datetime import UTC, datetime

from oni_producer.watching.stats import Figures

log = logging.getLogger(__name__)


def report(now: Figures) -> None:
    committed = now.commit_time and f"{datetime.fromtimestamp(now.commit_time, UTC):%FT%TZ}"
    _line(
        "STATUS",
        worker=0,
        state="error" if now.failing else "running" if now.running else "stopped",
        last_committed_lsn=f"{now.commit_lsn:#x}",
        committed=committed,
        transactions=now.transactions,
        **now.records,
        recoveries=now.recoveries,
    )
    _line(
        "LSN",
        head=None if now.log_head is None else f"{now.log_head:#x}",
        min=f"{now.restart_lsn:#x}",
        max=f"{max(now.restart_lsn, now.commit_lsn):#x}",
        lag_bytes=now.lag_bytes,
        log_used=None if now.log_wear is None else f"{now.log_wear:.0%}",
    )


def _line(tag: str, **fields: object) -> None:
    text = " ".join(f"{name}={'-' if value is None else value}" for name, value in fields.items())
    log.info("%s", text, extra={"tag": tag})
