import gzip
import random
import tracemalloc
from base64 import b64encode

import pytest
from click.testing import CliRunner

from oni_producer.sources.dbexport.export import Export
from oni_shared.config.source import SourceConfig
from oni_shared.errors import OniError
from oni_tools.ddl.cli import ddl
from tests.support.cdc_values import encode_value
from tests.support.exports import unloaded, write_export
from tests.support.random_values import random_type, random_value
from tests.support.records import decoded_value

COLUMNS = "id int not null, c char(8), v varchar(20)"
ROWS = [(1, "a|b", "x\\"), (2, "", "l\nm\r\n"), (3, None, ""), (4, "é", " "), (5, "z", None)]
CLEAN = unloaded(ROWS).encode()


@pytest.fixture(autouse=True)
def _no_informix_variables(monkeypatch):
    for name in ("DBDATE", "DBMONEY", "DBDELIMITER", "DB_LOCALE", "CLIENT_LOCALE"):
        monkeypatch.delenv(name, raising=False)


def scanned(folder, **settings):
    export = Export(SourceConfig(dbexport=folder, **settings))
    return [tuple(row.values()) for row in export.scan(export.tables[0])]


def refusal(folder, **settings):
    with pytest.raises(OniError) as caught:
        scanned(folder, **settings)
    return str(caught.value)


def one_field(tmp_path, spelling, text):
    return write_export(tmp_path, t=(f"v {spelling}", f"{text}|\n".encode(), 1))


def by_cdc(spelling, value):
    return decoded_value(spelling, encode_value(spelling, value))


@pytest.mark.parametrize("seed", range(4))
def test_images_are_those_of_cdc(tmp_path, seed):
    rng = random.Random(seed)
    types = [t for t in (random_type(rng) for _ in range(100)) if "serial" not in t]
    rows = [[random_value(rng, spelling) for spelling in types] for _ in range(30)]
    columns = ", ".join(f"c{number} {spelling}" for number, spelling in enumerate(types))
    expected = [tuple(map(by_cdc, types, row)) for row in rows]
    assert repr(scanned(write_export(tmp_path, t=(columns, rows)))) == repr(expected)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"|\n", b"|\r\n", 2),
        CLEAN.replace(b"|\n", b"\n"),
        CLEAN.replace(b"|\n", b"\n").replace(b"\n", b"\r\n"),
        CLEAN[:-1],
        CLEAN.replace(b"|\n", b"|  \n"),
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.decode().encode("utf-16"),
        b"\xfe\xff" + CLEAN.decode().encode("utf-16-be"),
        b"\n" + CLEAN + b"\n \r\n\x1a",
    ],
)
def test_a_file_gives_the_same_rows_however_it_was_saved(tmp_path, content):
    assert scanned(write_export(tmp_path, t=(COLUMNS, content, 5))) == ROWS


@pytest.mark.parametrize("delimiter", ";\t,^]z")
def test_the_delimiter_comes_from_the_schema_the_setting_or_the_variable(
    tmp_path, monkeypatch, delimiter
):
    assert scanned(write_export(tmp_path, delimiter=delimiter, t=(COLUMNS, ROWS))) == ROWS
    content = unloaded(ROWS, delimiter).encode()
    folder = write_export(tmp_path, delimiter="", t=(COLUMNS, content, 5))
    assert "source.dbdelimiter" in refusal(folder)
    assert scanned(folder, dbdelimiter=delimiter) == ROWS
    monkeypatch.setenv("DBDELIMITER", delimiter)
    assert scanned(folder) == ROWS


@pytest.mark.parametrize(
    ("locale", "codec", "text"),
    [("ja_jp.sjis-s", "shift_jis", "ポ表"), ("zh_tw.big5", "big5", "四功")],
)
def test_a_trail_byte_is_no_backslash_or_delimiter(tmp_path, monkeypatch, locale, codec, text):
    assert text.encode(codec)[1::2] == b"|\\"
    folder = write_export(tmp_path, t=(COLUMNS, f"1|{text}|{text}\n".encode(codec), 1))
    assert "source.encoding" in refusal(folder)
    assert scanned(folder, encoding=codec) == [(1, text, text)]
    monkeypatch.setenv("DB_LOCALE", locale)
    assert scanned(folder) == [(1, text, text)]


@pytest.mark.parametrize(
    ("spelling", "text", "settings", "value"),
    [
        ("date", "03/04/2020", {"dbdate": "MDY4/"}, "2020-03-04"),
        ("date", "03.04.2020", {"dbdate": "dmy4."}, "2020-04-03"),
        ("date", "20200403", {"dbdate": "Y4MD0"}, "2020-04-03"),
        ("date", "25/12/2020", {}, "2020-12-25"),
        ("decimal(8,3)", "1,234", {"dbmoney": ","}, "1.234"),
        ("decimal(8,2)", "-872,0", {}, "-872.00"),
        ("decimal(8,2)", "-0.0", {}, "0.00"),
        ("decimal(8,0)", "12.0", {}, "12"),
        ("decimal(8)", "1.50e+03", {}, "1500"),
        ("money(8,2)", "$5.5", {}, "5.50"),
        ("money(8,2)", "5,5 DM", {"dbmoney": ",DM"}, "5.50"),
        ("smallfloat", "0,100000001", {"dbmoney": ","}, 0.10000000149011612),
        ("float", "-inf", {}, "-Infinity"),
        ("interval day(3) to minute", "  -7 01:02", {}, "-7 01:02"),
        ("char(4)", " ", {}, ""),
        ("int8", "007", {}, "7"),
    ],
)
def test_a_value_is_read_by_the_settings(tmp_path, spelling, text, settings, value):
    assert scanned(one_field(tmp_path, spelling, text), **settings) == [(value,)]


def test_informix_variables_stand_in_for_the_settings(tmp_path, monkeypatch):
    folder = write_export(tmp_path, t=("d date, m money(8,3)", [("03.04.2020", "1,234")]))
    monkeypatch.setenv("DBDATE", "DMY4.")
    monkeypatch.setenv("DBMONEY", ",")
    assert scanned(folder) == [("2020-04-03", "1.234")]
    assert scanned(folder, dbdate="MDY4.") == [("2020-03-04", "1.234")]
    monkeypatch.setenv("DBDATE", "dd.mm.yyyy")
    assert "DBDATE, which stands in for source.dbdate" in refusal(folder)


@pytest.mark.parametrize(
    ("spelling", "text", "settings", "words"),
    [
        ("date", "03/04/2020", {}, "source.dbdate"),
        ("date", "25/12/2020", {"dbdate": "MDY4/"}, "source.dbdate"),
        ("date", "25/12/20", {"dbdate": "DMY2/"}, "no century"),
        ("decimal(8,3)", "1,234", {}, "source.dbmoney"),
        ("decimal(8,3)", "1.234", {"dbmoney": ","}, "source.dbmoney"),
        ("decimal(8,2)", "1.239", {}, "rounded"),
        ("decimal(3,2)", "12.3", {}, "too large"),
        ("smallint", "-32768", {}, "too large"),
        ("int", "1.000", {}, "no point or comma"),
        ("int", "1_000", {}, "not a number"),
        ("char(2)", "abc", {}, "3 characters"),
        ("int not null", "", {}, "NOT NULL"),
        ("boolean", "yes", {}, "neither"),
        ("datetime year to second", "2021-02-29 00:00:00", {}, "out of range"),
        ("byte", "abc", {}, "hexadecimal"),
        ("blob", "0,5,nowhere", {}, "is not in"),
    ],
)
def test_a_doubtful_value_is_named_but_not_shown(tmp_path, spelling, text, settings, words):
    message = refusal(one_field(tmp_path, spelling, text), **settings).removeprefix(str(tmp_path))
    assert "t.unl, line 1, column v: " in message
    assert words in message
    assert not text or text not in message


@pytest.mark.parametrize(
    ("content", "count", "words"),
    [
        (CLEAN + b"6|a|\n", 6, "line 8: the row has 2 field(s)"),
        (CLEAN + b"6|a|b|c|\n", 6, "line 8: the row has 4 field(s)"),
        (CLEAN + b"6|a|cu", 6, "line 8: the row lacks its last delimiter"),
        (CLEAN + b"6|a|b\\\n", 6, "line 8: the file ends after a backslash"),
        (CLEAN + b"6|a|\\1b|\n", 6, "without -X"),
        (CLEAN + b"6|a\\\nb|" + b"x" * 200, 6, "line 8: the row passes 200 bytes"),
        (CLEAN, 6, "`number of rows = 6`, but the file has 5"),
        (CLEAN, 4, "line 7: the schema says `number of rows = 4`"),
        (b"1|a|b|\r2|a|b|\r", 2, "CR alone"),
        (b"1|a|b\n2|a|b\r\n", 2, "line 2: it ends in CRLF"),
        (CLEAN.decode().encode("utf-16")[:-1], 5, "line 7: this is not the utf-16-le text"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, content, count, words):
    folder = write_export(tmp_path, t=(COLUMNS, content, count))
    assert words in refusal(folder, max_row_bytes=100)


def test_a_missing_column_is_not_taken_for_a_null(tmp_path):
    folder = write_export(tmp_path, t=(COLUMNS, b"1|a|\n2|b|\n", 2), u=(COLUMNS, ROWS))
    assert "line 1: the row has 2 field(s)" in refusal(folder)
    assert "line 1: the row has 2 field(s)" in refusal(folder, tables=["t"])


def test_large_objects_need_no_key(tmp_path):
    rows = [
        ("a\n|", "00ff", "2,3,/old/blob1", "C:\\old\\clob1"),
        (None, None, "0,0,0", "2,0,clob1"),
    ]
    folder = write_export(tmp_path, t=("t text, y byte, b blob, c clob", rows))
    (folder / "blob1").write_bytes(b"..\0\1\2..")
    (folder / "clob1").write_text("né")
    encoded = [b64encode(raw).decode() for raw in (b"\0\xff", b"\0\1\2")]
    assert scanned(folder) == [("a\n|", *encoded, "né"), (None, None, None, "")]
    (folder / "blob1").write_bytes(b"..\0")
    assert "ends before the value" in refusal(folder)


@pytest.mark.parametrize("name", ["../other.unl", "{tmp}/other.unl", "link.unl"])
def test_no_name_leads_outside_the_folder(tmp_path, name):
    folder = write_export(tmp_path, t=(COLUMNS, ROWS))
    (tmp_path / "other.unl").write_bytes(CLEAN)
    (folder / "link.unl").symlink_to(tmp_path / "other.unl")
    schema = folder / "shop.sql"
    schema.write_text(schema.read_text().replace("t.unl", name.format(tmp=tmp_path)))
    assert "lies outside" in refusal(folder)


def test_a_filter_leaves_a_column_unread(tmp_path):
    folder = write_export(tmp_path, t=("a int, d date, b int", [(1, "junk", 2)]))
    assert scanned(folder, tables=[{"name": "t", "columns": ["!d"]}]) == [(1, 2)]


@pytest.mark.parametrize("is_zipped", [False, True])
def test_each_chunk_can_be_read_by_a_new_run(tmp_path, is_zipped):
    folder = write_export(tmp_path, t=(COLUMNS, b"\xef\xbb\xbf" + CLEAN, 5))
    if is_zipped:
        (folder / "t.unl.gz").write_bytes(gzip.compress((folder / "t.unl").read_bytes()))
        (folder / "t.unl").unlink()
    token, rows = "", []
    while token is not None:
        export = Export(SourceConfig(dbexport=folder, encoding="latin-1"))
        chunk, token = export.chunk(export.tables[0], token, 2)
        export.close()
        rows += [tuple(row.values()) for row in chunk]
    assert rows == ROWS


def test_a_chunk_of_a_changed_file_is_refused(tmp_path):
    config = SourceConfig(dbexport=write_export(tmp_path, t=(COLUMNS, ROWS)))
    export = Export(config)
    token = export.chunk(export.tables[0], "", 2).token
    export.close()
    (config.dbexport / "t.unl").write_bytes(CLEAN.replace(b"1|", b"9|"))
    with pytest.raises(OniError, match="has changed since the load began"):
        Export(config).chunk(export.tables[0], token, 2)


def test_memory_does_not_grow_with_the_file(tmp_path):
    folder = write_export(tmp_path, t=("v lvarchar", (b"x" * 2000 + b"|\n") * 10_000, 10_000))
    export, token = Export(SourceConfig(dbexport=folder)), ""
    tracemalloc.start()
    while token is not None:
        token = export.chunk(export.tables[0], token, 100_000).token
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * 2**20


def test_oni_ddl_prints_the_tables_of_an_export(tmp_path):
    config = tmp_path / "cfg.yml"
    config.write_text(f"source: {{dbexport: {write_export(tmp_path, t=('note text', []))}}}")
    result = CliRunner().invoke(ddl, ["--to", "postgres", "-c", str(config)])
    assert "note" in result.output.partition("CREATE TABLE")[2], result.output


def by_bytes(rows, codec):
    """As a Latin-1 database unloads text that it holds in another code set."""
    stored = [[str(value).encode(codec).decode("latin-1") for value in row] for row in rows]
    return unloaded(stored).encode("latin-1"), len(rows)


@pytest.mark.parametrize(
    ("codec", "texts"),
    [
        ("big5", ["許功蓋", "四", "功", "許|", "功\\", "功\n四"]),
        ("shift_jis", ["表示", "ポ", "ソ"]),
        ("gbk", ["昞", "亅"]),
    ],
)
def test_second_bytes_that_the_unload_escaped_are_read_too(tmp_path, codec, texts):
    for text in texts:
        rows = [(1, "a", "b"), (2, text, text), (3, "c", text)]
        for content in (by_bytes(rows, codec), (unloaded(rows).encode(codec), 3)):
            assert scanned(write_export(tmp_path, t=(COLUMNS, *content)), encoding=codec) == rows


def test_escapes_that_read_both_ways_are_settled_by_the_databases_locale(tmp_path, monkeypatch):
    folder = write_export(tmp_path, t=("a char(9), b char(9)", *by_bytes([("許", "弋")], "big5")))
    assert "line 1: a backslash here may" in refusal(folder, encoding="big5")
    for locale, row in (("en_US.819", ("許", "弋")), ("zh_TW.big5", ("許|么", None))):
        monkeypatch.setenv("DB_LOCALE", locale)
        assert scanned(folder, encoding="big5") == [row]


@pytest.mark.parametrize("variable", ["DB_LOCALE", "CLIENT_LOCALE"])
@pytest.mark.parametrize("column", ["v varchar(9)", "v clob", "v char(9) default 'ü'"])
def test_utf8_under_a_stray_locale_is_named_and_a_setting_is_obeyed(
    tmp_path, monkeypatch, variable, column
):
    monkeypatch.setenv(variable, "en_US.819")
    folder = write_export(tmp_path, t=(column, [("clob1" if "clob" in column else "Müller",)]))
    (folder / "clob1").write_text("Müller")
    assert f"but {variable} in the environment says iso8859-1. Set source.enc" in refusal(folder)
    assert scanned(folder, encoding="utf-8") == [("Müller",)]
    assert scanned(folder, encoding="latin-1") == [("MÃ¼ller",)]


@pytest.mark.parametrize("codec", ["latin-1", "utf-8-sig", "utf-16"])
def test_a_locale_serves_its_own_text_and_yields_to_a_mark(tmp_path, monkeypatch, codec):
    monkeypatch.setenv("DB_LOCALE", "en_US.819")
    assert scanned(write_export(tmp_path, t=(COLUMNS, unloaded(ROWS).encode(codec), 5))) == ROWS


def test_beside_a_server_the_remedy_leaves_the_servers_text_alone(tmp_path):
    export = Export(SourceConfig(dbexport=write_export(tmp_path, t=(COLUMNS, ROWS))), "iso8859-1")
    with pytest.raises(OniError, match=r"line 6: this is not ascii text. .*CLIENT_LOCALE"):
        list(export.scan(export.tables[0]))


@pytest.mark.parametrize(
    ("entry", "row"),
    [
        ({}, (1, "SET{1,2}", "z")),
        ({"columns": ["!s"]}, (1, "z")),
        ({"skip_unsupported_columns": True}, (1, "z")),
    ],
)
def test_columns_after_a_collection_are_kept(tmp_path, entry, row):
    folder = write_export(
        tmp_path, t=("a int, s set(int not null), z char(1)", [(1, "SET{1,2}", "z")])
    )
    assert scanned(folder, tables=[{"name": "t", **entry}]) == [row]


def test_a_place_that_counts_bytes_resumes_at_the_same_row(tmp_path):
    """The token is one that the first release wrote."""
    export = Export(SourceConfig(dbexport=write_export(tmp_path, t=(COLUMNS, ROWS))))
    rows, token = export.chunk(export.tables[0], "1:4101512780:41:6:4", 9)
    assert ([tuple(row.values()) for row in rows], token) == (ROWS[4:], None)
