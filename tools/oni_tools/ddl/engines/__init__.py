"""How each engine is given an index, a constraint or a counter, so that it can be done twice."""

from oni_sinks.dialects.base import Dialect
from oni_tools.ddl.engines.base import Engine
from oni_tools.ddl.engines.mysql import Mariadb, Mysql
from oni_tools.ddl.engines.others import Db2, Informix, Ingres, Mssql, Oracle, Sqlite
from oni_tools.ddl.engines.postgres import Postgres

_ENGINES = (Postgres, Mysql, Mariadb, Db2, Oracle, Mssql, Informix, Ingres, Sqlite)


def engine_of(dialect: Dialect) -> Engine:
    return {engine.__name__.lower(): engine for engine in _ENGINES}.get(dialect.name, Engine)(
        dialect
    )
