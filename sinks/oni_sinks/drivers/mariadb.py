"""MariaDB, through the driver of MySQL."""

from oni_sinks.dialects.mariadb import Mariadb
from oni_sinks.drivers.mysql import MysqlTarget


class MariadbTarget(MysqlTarget):
    dialect = Mariadb()

    def _session(self) -> tuple[str, ...]:
        seconds = self.config.sink.idle_transaction_seconds
        return (*super()._session(), f"SET SESSION idle_transaction_timeout = {seconds}")

    def _limit_idling(self, seconds: str) -> None:
        """The session's own time-out tells a transaction from a pause between two."""
