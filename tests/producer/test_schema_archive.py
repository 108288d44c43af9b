import pytest

from oni_producer.model.catalog import CatalogTable
from oni_producer.schema_changes.archive import SchemaArchive
from oni_shared.errors import OniError


def table(column):
    return CatalogTable(id=1, owner="o", name="t", columns=[{"name": column, "type": "integer"}])


def lineage(folder, content, new_name):
    (folder / "db_t.sql").write_bytes(content)
    return SchemaArchive(folder, "db").lineage(table("old").columns, table(new_name))


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_utf8_or_has_a_mark(tmp_path, codec):
    assert lineage(tmp_path, "rename column t.old to né;".encode(codec), "né") == {"né": "old"}


def test_only_a_name_must_be_readable(tmp_path):
    text = "{ Müller }\ninsert into u values ('é');\nrename column t.old to "
    assert lineage(tmp_path, f"{text}new".encode("latin-1"), "new") == {"new": "old"}
    with pytest.raises(OniError, match=r"db_t\.sql, line 3: a name is not UTF-8"):
        lineage(tmp_path, f"{text}né".encode("latin-1"), "né")
