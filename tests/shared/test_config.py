"""A file as people really save or type it gives the clean result, or names its fault."""

import textwrap
from pathlib import Path

import pytest
from pydantic import ValidationError

from oni_shared.config import Config, load_config
from oni_shared.errors import ConfigError

CLEAN = """\
source:
  database: tienda_ñ
  start_lsn: 4096
  tables:
    - name: customer
target:
  mode: [kafka]
  kafka:
    brokers: a:9092,b:9092
    topic: oni_cdc
    include_sql: false
  postgres:
    port: 5432
    database: dw
"""


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        path = tmp_path / "cfg.yml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(path, **options)

    return load


SAME = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "no-last-newline": CLEAN.rstrip(),
    "indented": textwrap.indent(CLEAN, "  "),
    "markers-and-comments": "---\n# ours\n" + CLEAN.replace("\n", "  # note\n\n") + "...\n",
    "last-marker": CLEAN + "---\n",
    "empty-documents": "---\n# ours\n---\n" + CLEAN + "---\n# end\n---",
    "anchor-holder": "x-db: &db {password: '', port: 5432}\n"
    + CLEAN.replace("port: 5432", "<<: *db"),
    "quoted-number": CLEAN.replace("5432", '"5432"'),
    "other-false": CLEAN.replace("false", "No"),
    "one-mode-in-capitals": CLEAN.replace("[kafka]", "Kafka"),
    "broker-list": CLEAN.replace("a:9092,b:9092", '["a:9092", "b:9092"]'),
    "table-name-alone": CLEAN.replace("name: customer", "customer"),
    "hexadecimal-lsn": CLEAN.replace("4096", "0x1000"),
    "emptied-section": CLEAN + "sink:\n  # nul: strip\n",
    "empty-braces": CLEAN + "  mysql: {}\n  oracle:\n    host:\n",
    "empty-list-item": CLEAN.replace("  tables:\n", "  tables:\n    -\n"),
    "acks-in-capitals": CLEAN.replace("    topic", "    acks: ALL\n    topic"),
    "merge-key": CLEAN.replace("port: 5432", "<<: {port: 5432, database: other}"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_another_way_to_write_the_file_gives_the_same_result(load, caplog, content):
    assert load(content) == load(CLEAN)
    assert not caplog.records


def test_the_file_gives_its_values_and_safe_defaults(load):
    config = load(CLEAN)
    assert (config.source.database, config.source.start_lsn) == ("tienda_ñ", 4096)
    assert (config.kafka.include_sql, config.target.postgres.port) == (False, 5432)
    assert (config.sink.on_error, config.sink.nul, config.kafka.acks) == ("stop", "error", "all")


@pytest.mark.parametrize("text", ["0123", "1e3", "no", "12:30", "2024-01-01", "1_000", "p$x%s"])
def test_text_that_looks_like_something_else_stays_text(load, text):
    source = load(f"source:\n  password: {text}\n  tables:\n    - {text}\n").source
    assert (source.password.get_secret_value(), source.tables[0].name) == (text, text)


def test_a_variable_is_read_once_and_never_as_yaml(load, monkeypatch):
    monkeypatch.setenv("ONI_VALUE", "a: #b ${HOME}")
    config = load(
        "source:\n  user: <${ONI_VALUE}>\n  server: $${ONI_VALUE}\n"
        "alerting:\n  discard_command: echo ${ONI_VALUE}\n"
    )
    assert (config.source.user, config.source.server) == ("<a: #b ${HOME}>", "${ONI_VALUE}")
    assert config.alerting.discard_command == "echo ${ONI_VALUE}"


def test_an_unset_variable_matters_only_to_the_program_that_uses_it(load):
    content = CLEAN + "    password: ${ONI_NOT_SET}\n"
    assert load(content, unused=(("target", "postgres"),)).target.postgres is None
    with pytest.raises(ConfigError, match=r":15: target.postgres.password: \$\{ONI_NOT_SET\}"):
        load(content)


def test_a_default_serves_a_variable_that_is_unset_or_empty(load, monkeypatch):
    monkeypatch.setenv("ONI_EMPTY", "")
    monkeypatch.setenv("ONI_VALUE", "set")
    text = "${ONI_NOT_SET:-a b:c}/${ONI_EMPTY:-d}/${ONI_VALUE:-e}/${ONI_NOT_SET:-}/$${f:g}"
    assert load(f"source:\n  user: '{text}'\n").source.user == "a b:c/d/set//${f:g}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
def test_a_value_comes_from_a_file(load, tmp_path, encoding, end):
    (tmp_path / "secret").write_bytes(f" sésame ${{x}} {end}".encode(encoding))
    source = load(f"source:\n  password: ${{file:{tmp_path}/secret}}\n").source
    assert source.password.get_secret_value() == " sésame ${x} "


def test_a_missing_file_matters_only_to_the_program_that_uses_it(load, tmp_path):
    content = CLEAN + f"    password: ${{file:{tmp_path}/absent}}\n"
    assert load(content, unused=(("target", "postgres"),)).target.postgres is None
    with pytest.raises(ConfigError, match=r":15: target.postgres.password: cannot read .*absent"):
        load(content)


@pytest.mark.parametrize(
    "text",
    ["${env:sesame}", "${sesame-x}", "${ sesame }", "${1}", "${}", "${sesame", "${A:-${sesame}}"],
)
def test_any_other_reference_is_refused_and_not_quoted(load, text):
    with pytest.raises(ConfigError, match=r":2: source.password: .*write \$\$\{") as raised:
        load(f"source:\n  password: '{text}'\n")
    assert "sesame" not in str(raised.value)


def test_a_mask_keeps_its_groups(load):
    rule = r"""{column: c, op: mask, match: '^\${1,2}(.)', pattern: "'$${1} ${1}'"}"""
    [table] = load(f"source: {{tables: [{{name: t, transform: [{rule}]}}]}}").source.tables
    assert (table.transform[0].match, table.transform[0].pattern) == (
        r"^\${1,2}(.)",
        "'$${1} ${1}'",
    )


def kafka(line):
    return CLEAN.replace("    topic", f"    {line}\n    topic")


UNSAFE = {
    "dotted": (kafka("security.protocol: SASL_SSL"), ":10: .*Did you mean 'security_protocol'"),
    "property": (kafka("ssl.key.password: x"), "go under `properties`"),
    "kafka-tls": (kafka("tls: {ca: a.pem}"), "kafka.tls: .*Set security_protocol"),
    "login-in-plaintext": (kafka("sasl_username: me"), "sasl_username: .*plaintext.* sasl_ssl"),
    "authority-in-plaintext": (kafka("properties: {ssl.ca.location: a}"), "ssl or sasl_ssl"),
    "two-protocols": (
        kafka("security_protocol: ssl\n    properties: {security.protocol: plaintext}"),
        ":11: .*contradicts",
    ),
    "tls-for-nobody": ("target: {tls: {ca: a}, kafka: {brokers: b, topic: t}}", "not encrypted"),
    "sslmode": (CLEAN + "    sslmode: require\n", ":15: .*a `tls` section"),
    "misspelt-tls": (CLEAN + "    tsl: {mode: require}\n", "Did you mean 'tls'"),
    "within-tls": (CLEAN + "    tls: {mdoe: require}\n", "Did you mean 'mode'"),
    "misspelt-password": (CLEAN + "    pasword: x\n", "Did you mean 'password'"),
    "within-a-stray-section": (
        CLEAN + "kafka: {security_protocol: ssl}\n",
        ":15: kafka: .*security",
    ),
    "source-wallet": ("source: {tls: {wallet: w}}", "source.tls.wallet: only Db2 and Oracle"),
    "own-wallet": (CLEAN + "    tls: {wallet: w}\n", "postgres.tls.wallet: only Db2"),
    "shared-wallet": (CLEAN + "  tls: {wallet: w}\n", "target.tls.wallet: .*of target.postgres"),
    "key-alone": (CLEAN + "    tls: {key: k}\n", "Add `cert`"),
    "wallet-password-alone": ("source: {tls: {wallet_password: x}}", "Add `wallet`"),
    "misspelt-tables": (CLEAN.replace("tables", "tabels"), "Did you mean 'tables'"),
    "misspelt-columns": (CLEAN.replace("name: customer", "{name: c, colums: a}"), "'columns'"),
    "misspelt-transform": (
        CLEAN.replace("name: customer", "{name: c, transforms: [a]}"),
        "'transform'",
    ),
    "within-a-transform": (
        CLEAN.replace("name: customer", "{name: c, transform: [{column: a, op: hash, salt: x}]}"),
        r"transform\[0\].salt: unknown",
    ),
    "invented-filter": (CLEAN.replace("name: customer", "{name: c, exclude: [a]}"), "security"),
}


@pytest.mark.parametrize(("content", "message"), UNSAFE.values(), ids=UNSAFE)
def test_a_key_without_effect_that_may_concern_security_is_refused(load, content, message):
    with pytest.raises(ConfigError, match=message):
        load(content)


def test_a_configuration_made_in_python_is_held_to_the_same():
    with pytest.raises(ValidationError, match="may concern security"):
        Config(source={"tables": [{"name": "t", "transforms": []}]})


def test_a_wallet_is_shared_with_a_target_that_has_its_own_tls(load):
    target = load(CLEAN + "    tls: {ca: a}\n  tls: {wallet: w}\n  db2: {database: d}\n").target
    assert [target.tls_of(name).mode for name in ("postgres", "db2")] == ["verify-full"] * 2


def test_an_unknown_key_is_a_warning_that_suggests_the_nearest(load, caplog):
    load(CLEAN.replace("include_sql", "includesql").replace("name: customer", "{name: c, keys: a}"))
    first, second = caplog.messages
    assert first.endswith(":5: source.tables[0].keys: unknown key, ignored. Did you mean 'key'?")
    assert second.endswith("Did you mean 'include_sql'?")


REFUSED = {
    "tab": (CLEAN.replace("  mode", "\tmode"), ":7: .*tab"),
    "every-tab": (
        CLEAN.replace("    port", "\tport").replace("  mode", "\tmode"),
        ":7: .*\n.*:13: ",
    ),
    "exclamation-apart": (CLEAN.replace("name: customer", "! audit"), ":5: .*quotes"),
    "two-exclamations": ("source:\n  password: !!sesame\n", ":2: source.password: .*quotes"),
    "wrong-type": ("logging:\n  log_keep: five\n", ":2: logging.log_keep: .*integer"),
    "unknown-home": ("logging:\n  logfile: ~no_such_user/x\n", ":2: .*in full"),
    "deep": ("[" * 1000, "too deeply"),
    "no-break-indent": (CLEAN + "sink:\n\xa0\xa0nul: strip\n", ":16: .*no-break space"),
    "no-break-after-key": (CLEAN.replace("port: ", "port:\xa0"), ":13: .*no-break space"),
    "no-break-in-utf-16": ((CLEAN + "sink:\n\xa0nul: a\n").encode("utf-16"), ":16: .*no-break"),
    "two-documents": (CLEAN + "---\nsink: {nul: strip}\n", ":16: a second YAML document"),
    "control-character": (CLEAN + "\x1a", ":15: has a control character"),
    "huge": ("#" * 5_000_000, "over 4 MB"),
    "latin-1": (CLEAN.encode("latin-1"), "line 2: .*Save it as UTF-8"),
    "repeated-key": (CLEAN + "    port: 1\n", ":15: target.postgres.port: repeats .* line 13"),
    "misspelt-required-key": (CLEAN.replace("topic", "topik"), "topic: is required.*'topik'"),
    "port-out-of-range": (CLEAN.replace("5432", "99999"), ":13: target.postgres.port: .*65535"),
    "unknown-mode": (CLEAN.replace("[kafka]", "postgresql"), ":7: target.mode.*'postgres'"),
    "bad-lsn": (CLEAN.replace("4096", "soon"), ":3: source.start_lsn: .*hexadecimal"),
    "unquoted-glob": (CLEAN.replace("customer", "*"), ":5: .*quotes"),
    "unquoted-exclamation": (CLEAN.replace("customer", "!audit"), ":5: .*quotes"),
    "unknown-codec": ("source: {encoding: klingon}", "source.encoding: .*cp1252"),
    "not-a-mapping": ("just words", "the file: should be a section"),
    "no-space-after-colon": ("sink:\n  nul:strip\n", ":1: sink: should be a section"),
    "endless-alias": ("source: &a {tls: *a}", "refers to itself"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_fault_is_named_with_its_line(load, content, message):
    with pytest.raises(ConfigError, match=message):
        load(content)


def test_every_fault_is_reported_at_once_in_line_order(load):
    with pytest.raises(ConfigError) as raised:
        load("sink:\n  nul: maybe\nsource:\n  port: x\n")
    assert [line.split(": ")[1] for line in str(raised.value).splitlines()] == [
        "sink.nul",
        "source.port",
    ]


def test_a_fault_in_a_list_hides_no_later_one_and_shifts_no_line(load):
    with pytest.raises(ConfigError) as raised:
        load(
            "source:\n  tables:\n    - !audit_*\n    -\n    - columns: [a]\n  port: 1\n  port: 2\n"
        )
    assert [line.split(":")[1] for line in str(raised.value).splitlines()] == ["3", "5", "7"]


@pytest.mark.parametrize("text", ["all", "-1", '"-1"', "0", "1"])
def test_every_spelling_of_acks_is_taken(load, text):
    config = load(CLEAN.replace("    topic", f"    acks: {text}\n    topic"))
    assert config.kafka.acks == text.strip('"')


def test_a_database_mode_may_have_capitals(load):
    assert load(CLEAN.replace("[kafka]", "Postgres")).target.mode == ("postgres",)


@pytest.mark.parametrize("password", ['"sesame', "*sesame", "!sesame x", "[sesame]", "a: sesame"])
def test_a_mistyped_password_is_not_quoted_in_the_error(load, password):
    with pytest.raises(ConfigError) as raised:
        load(f"source:\n  password: {password}\n")
    assert "sesame" not in str(raised.value)


def test_aliases_that_multiply_are_refused(load):
    levels = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 10))
    with pytest.raises(ConfigError, match="over 100000 values"):
        load("\n".join(("a0: &a0 x", *levels)))


def test_a_missing_file_or_kafka_section_says_what_to_add(load):
    with pytest.raises(ConfigError, match=r"absent\.yml.*-c or \$ONI_CONFIG"):
        load_config(Path("absent.yml"))
    with pytest.raises(ConfigError, match="brokers:"):
        _ = load("target: {mode: postgres}").kafka
