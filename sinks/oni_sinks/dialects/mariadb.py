"""MariaDB 10.5 and later, where it differs from MySQL."""

import re

from oni_sinks.dialects.base import Ask, Attributes, TableName
from oni_sinks.dialects.mysql import Mysql, table_options_in, types_in

_QUERY_MARK_IN_DEFAULT = re.compile(r" DEFAULT \(?'(?:[^']|'')*\?")


class Mariadb(Mysql):
    name = "mariadb"
    exact_collation = "utf8mb4_nopad_bin"
    largest_scale = 38
    off_page, longest_kept = 21, 255
    types = types_in(exact_collation)
    table_options = table_options_in(exact_collation)
    demands_key = "SELECT @@innodb_force_primary_key"

    def attributes(self, ask: Ask, table: TableName, column: str, new_type: str) -> Attributes:
        """It shows a binary default raw, and a character of four bytes as a question mark."""
        unclear = Attributes(at_stake="what it does not show exactly: see SHOW CREATE TABLE")
        try:
            found = super().attributes(ask, table, column, new_type)
        except UnicodeDecodeError:
            return unclear
        is_wide = found.collation.startswith(("utf8mb4", "utf16", "utf32"))
        return unclear if is_wide and _QUERY_MARK_IN_DEFAULT.match(found.clauses) else found
