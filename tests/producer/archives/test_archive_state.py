import errno
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from threading import Event

import pytest
import yaml

from oni_producer.outputs.archives import output as archive_output
from oni_producer.outputs.archives.output import ArchiveOutput
from oni_producer.pipeline import open_source, produce
from oni_producer.preflight import check
from oni_shared.archive_journal import Journal, Moved, Written
from oni_shared.config import Config
from oni_shared.errors import ConfigError, OniError
from tests.support.archives import archive_settings, archived, complete, write_archives
from tests.support.capture import Capture


@pytest.fixture
def commits(capture, people):
    return [capture.insert(people, (number, "a")) for number in range(6)]


def kill_at(failpoint, capture, folder, **options):
    config = folder.with_name("cfg.yml")
    settings = archive_settings(capture, folder, **options)
    settings["logging"]["pidfile"] = ""
    config.write_text(yaml.safe_dump(settings))
    command = [sys.executable, "-m", "oni_producer", "-c", config]
    environment = os.environ | {"ONI_FAILPOINT": f"archives.{failpoint}"}
    assert subprocess.run(command, env=environment, check=False).returncode == -9


@pytest.mark.usefixtures("commits")
@pytest.mark.parametrize("failpoint", ["staged:3", "synced", "committed", "shown:2"])
@pytest.mark.parametrize("has_state_file", [True, False])
def test_a_kill_neither_loses_nor_repeats_though_files_were_taken(
    capture, folder, failpoint, has_state_file
):
    taken = folder.with_name("taken")
    taken.mkdir()

    def take():
        for path in folder.glob("[!.]*"):
            path.rename(taken / path.name)

    kill_at(failpoint, capture, folder, has_state_file=has_state_file)
    take()
    write_archives(capture, folder, has_state_file=has_state_file)
    take()
    assert archived(taken) == complete(*range(6))
    assert len(list(taken.iterdir())) == 18
    assert not list((folder / ".oni/staging").iterdir())
    assert {entry.name for entry in Journal(folder).entries()} == {p.stem for p in taken.iterdir()}


def test_the_position_outlasts_a_change_of_folders_and_a_new_state_file(capture, people, folder):
    def archive(number, *modes, **logging):
        capture.insert(people, (number, "a"))
        target = {mode: {"directory": str(folder / mode)} for mode in modes} | {"mode": modes}
        source = {"replay": str(capture.save())}
        produce(Config(source=source, target=target, logging=logging), Event())

    archive(0, "csv", "json")
    archive(1, "json")
    archive(2, "csv", "json")
    archive(3, "json", state_file=str(folder / "state"))
    archive(4, "json", state_file=str(folder / "state"))
    assert archived(folder / "json") == complete(*range(5))
    assert [type(entry) for entry in Journal(folder / "csv").entries()] == [Written, Moved, Written]


@pytest.mark.usefixtures("commits")
def test_a_folder_that_left_the_configuration_still_gets_its_due_files(capture, folder):
    kill_at("committed", capture, folder)
    later = folder.with_name("later")
    Path(f"{folder}.state").rename(f"{later}.state")
    write_archives(capture, later)
    assert archived(folder)
    assert archived(folder) + archived(later) == complete(*range(6))


@pytest.mark.usefixtures("commits")
def test_a_failed_sync_stops_and_loses_nothing(capture, folder, monkeypatch):
    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    with monkeypatch.context() as patch:
        patch.setattr(archive_output, "sync", full)
        with pytest.raises(OniError, match="No space left"):
            write_archives(capture, folder)
    assert archived(folder) == []
    assert archived(write_archives(capture, folder)) == complete(*range(6))


@pytest.mark.usefixtures("commits")
def test_a_name_is_never_reused_though_the_clock_stands_still(capture, folder, monkeypatch):
    monkeypatch.setattr(archive_output.time, "time_ns", lambda: 10**18)
    write_archives(capture, folder)
    Path(f"{folder}.state").unlink()
    write_archives(capture, folder)
    assert archived(folder) == complete(*range(6)) * 2


def test_a_move_overrides_the_state_file_and_rewrites_it(capture, commits, folder):
    write_archives(capture, folder, move_to=commits[3])
    write_archives(capture, folder, move_to=commits[5])
    write_archives(capture, folder)
    assert archived(folder) == complete(3, 4, 5, 5)


@pytest.mark.parametrize(
    ("content", "words"),
    [("0 0x380002e214\n", "-l LSN"), ("", "-l LSN"), ("12", "-l LSN"), ('{"version": 3}', "Upgr")],
)
def test_a_state_file_of_another_form_stops_all_but_a_move(
    capture, commits, folder, content, words
):
    Path(f"{folder}.state").write_text(content)
    with pytest.raises(OniError, match=words):
        write_archives(capture, folder)
    assert archived(write_archives(capture, folder, move_to=commits[5])) == complete(5)


@pytest.mark.usefixtures("commits")
def test_another_source_and_a_second_producer_are_refused(capture, folder, tmp_path):
    write_archives(capture, folder)
    other = Capture(tmp_path / "other", database="payroll")
    other.table("t", {"id": "integer"})
    with pytest.raises(OniError, match="position of capture:stores"):
        write_archives(other, folder)
    config = Config(**archive_settings(capture, folder))
    with (
        closing(ArchiveOutput(config, open_source(config))),
        pytest.raises(OniError, match="Another producer"),
    ):
        write_archives(capture, folder)


@pytest.mark.usefixtures("commits")
def test_the_checks_need_no_kafka_and_change_nothing(capture, folder, tmp_path):
    config = Config(**archive_settings(capture, folder))
    check(config, tmp_path, "auto")
    assert [path.name for path in tmp_path.iterdir()] == ["capture"]
    Path(f"{folder}.state").write_text("?")
    with pytest.raises(OniError, match="not a state file"):
        check(config, tmp_path, "json")
    folder.write_text("")
    with pytest.raises(ConfigError, match=r"target\.csv\.directory"):
        check(config, tmp_path, "csv")
