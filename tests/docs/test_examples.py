"""The manual's YAML, command lines, links and consumer, against the code and each other."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import click
import pytest
import yaml
from click.testing import CliRunner

from oni_producer.cli import main as producer
from oni_shared.config import load_config
from oni_sinks.cli import main as sink
from oni_tools.cli import main as oni
from tests.support.fixtures import on

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = [
    str(path.relative_to(CHECKOUT))
    for path in sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])
]
PROGRAMS = {"oni": oni, "oni-producer": producer, "oni-sink": sink}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|\| |\$ )(oni(?:-producer|-sink)? [^|>&#\n]*)", re.MULTILINE)
# What a block may take for granted: the keys that its section requires.
REQUIRED = {"kafka": {"brokers": "kafka:9092", "topic": "t"}, "postgres": {"database": "dw"}}


def blocks(page, *languages):
    found = FENCE.findall((CHECKOUT / page).read_text())
    return [dedent(text) for language, text in found if language in languages]


def prose(page):
    return FENCE.sub("", (CHECKOUT / page).read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link's file and anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        yield os.path.normpath(Path(page).parent / name) if name else page, anchor


def command_lines(page, is_inline):
    texts = re.findall(r"`([^`]+)`", prose(page)) if is_inline else blocks(page, "sh", "console")
    for text in texts:
        for line in COMMAND.findall(text.replace("\n", " ") if is_inline else text):
            yield line.strip().removesuffix(" 2").replace("TARGET", "postgres")


def commands_in(command):
    yield command
    for child in getattr(command, "commands", {}).values():
        yield from commands_in(child)


@pytest.fixture
def parse(monkeypatch):
    """Parses a line with the real commands, which run nothing and look for no file."""
    for program in PROGRAMS.values():
        for command in commands_in(program):
            monkeypatch.setattr(command, "callback", lambda **_: None)
    for kind in (click.Path, click.File):
        monkeypatch.setattr(kind, "convert", lambda self, value, *_: value)

    def run(line):
        name, *words = shlex.split(line)
        return CliRunner().invoke(PROGRAMS[name], words)

    return run


@pytest.mark.parametrize(
    "text",
    [pytest.param(text, id=page) for page in PAGES for text in blocks(page, "yaml")],
)
def test_yaml_loads_without_a_warning(text, tmp_path, monkeypatch, caplog):
    for name in re.findall(r"\$\{([A-Z_]+)\}", text):
        monkeypatch.setenv(name, "a-secret")
    values = yaml.safe_load(text)
    for name, section in values.get("target", {}).items():
        if name in REQUIRED:
            values["target"][name] = REQUIRED[name] | section
    (tmp_path / "cfg.yml").write_text(yaml.safe_dump(values))
    load_config(tmp_path / "cfg.yml")
    assert caplog.messages == []


@pytest.mark.parametrize("line", sorted({x for page in PAGES for x in command_lines(page, False)}))
def test_a_command_line_parses(line, parse):
    result = parse(line)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("line", sorted({x for page in PAGES for x in command_lines(page, True)}))
def test_a_command_in_a_sentence_names_real_words(line, parse):
    """A sentence may leave values out, or write them in capitals."""
    result = parse(re.sub(r"\bLSN\b", "1", line).removesuffix(" ..."))
    is_partial = re.search(
        "Missing (option|argument)|requires an argument|Commands:", result.output
    )
    assert result.exit_code == 0 or is_partial, result.output


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    for name, anchor in links(page):
        assert (CHECKOUT / name).exists(), name
        assert not anchor or anchor in anchors(name), f"{name}#{anchor}"


def test_the_readme_leads_to_every_page():
    linked = {name for page in ("README.md", "docs/targets.md") for name, _ in links(page)}
    assert set(PAGES) - linked == {"README.md"}


@on("sqlite")
def test_the_consumer_prints_a_topic_and_joins_parts(pipeline, kafka_brokers):
    pipeline.kafka["max_message_bytes"] = 20_000
    notes = pipeline.capture.table("notes", {"id": "integer", "body": "lvarchar(32000)"}, ["id"])
    body = "é" * 15_000
    with pipeline.capture.begin() as transaction:
        transaction.insert(notes, (1, body))
        transaction.insert(notes, (2, "short"))
    with pipeline.capture.begin() as transaction:
        transaction.delete(notes, (2, "short"))
    pipeline.produce().succeeds()
    assert "part" in {record["op"] for record in pipeline.topic.records()}

    [code] = blocks("docs/record.md", "python")
    group = pipeline.topic.name
    command = [sys.executable, "-c", code.replace('"eg"', repr(group)), kafka_brokers, group]
    with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True) as consumer:
        try:
            printed = [consumer.stdout.readline().rstrip() for _ in range(3)]
        finally:
            consumer.kill()
    assert printed == [
        f"1 insert notes {{'id': 1, 'body': '{body}'}}",
        "1 insert notes {'id': 2, 'body': 'short'}",
        "2 delete notes None",
    ]
