"""A target of another package: PostgreSQL with TEXT columns, and room for updates.

pip install examples/pgtext
oni conform pgtext && oni-sink pgtext
"""

from oni_sinks.dialects.postgres import Postgres
from oni_sinks.drivers.postgres import PostgresTarget


class Pgtext(Postgres):
    types = Postgres.types | {"text": "TEXT"}
    table_options = "WITH (fillfactor = 80)"


class PgtextTarget(PostgresTarget):
    dialect = Pgtext()
