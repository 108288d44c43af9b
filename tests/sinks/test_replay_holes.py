"""A replay notices what is missing from the archives, and what a copy has done to them."""

import csv
import io
import shutil

import pytest

from oni_producer.outputs.archives import output
from oni_shared.errors import OniError
from tests.support.archives import MODES, write_archives
from tests.support.capture import Capture
from tests.support.fixtures import on
from tests.support.replaying import FORMATS, Replaying

pytestmark = on("sqlite")


class Archives(Replaying):
    def __init__(self, parent, target, locale="en_US.819"):
        super().__init__(parent, target)
        self.capture = Capture(parent / "capture", locale=locale)
        self.table = self.capture.table("t", {"id": "integer", "v": "varchar(20,0)"}, key=["id"])

    def commit(self, *rows):
        transaction = self.capture.begin()
        for row in rows:
            transaction.insert(self.table, row)
        return transaction.commit()

    def numbers(self, *ids):
        return [self.commit((id_, "a")) for id_ in ids]

    def archive(self, mode="json", **options):
        write_archives(self.capture, self.folder, [mode], has_state_file=False, **options)
        return sorted(self.folder.glob(f"*.{MODES[mode]}"))

    def ids(self):
        return [id_ for (id_,) in self.rows("id")] if "t" in self.target.table_names() else []


@pytest.fixture
def archives(tmp_path, target):
    return Archives(tmp_path, target)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("lost", range(3))
def test_a_missing_file_stops_it_until_it_is_back(archives, mode, lost):
    archives.numbers(0, 1, 2)
    path = archives.archive(mode)[lost]
    content = path.read_bytes()
    path.unlink()
    with pytest.raises(OniError, match=f"{path.stem} is missing.*--accept-gaps"):
        archives.run()
    assert archives.ids() == list(range(lost))
    path.write_bytes(content)
    archives.run()
    assert archives.ids() == [0, 1, 2]


def test_applied_files_may_go_and_a_gap_is_accepted_once(archives):
    archives.numbers(0, 1, 2)
    paths = archives.archive()
    paths.pop(1).unlink()
    archives.run(accepts_gaps=True)
    for path in paths:
        path.unlink()
    archives.numbers(3)
    archives.archive()
    archives.run()
    assert archives.ids() == [0, 2, 3]


def test_a_whole_day_that_is_missing_with_its_journal_shows_too(archives, monkeypatch):
    for day in range(3):
        monkeypatch.setattr(output.time, "time_ns", lambda day=day: 10**18 + day * 86_400 * 10**9)
        archives.numbers(day)
        archives.archive()
    for path in list(archives.folder.rglob("20010910*")):
        path.unlink()
    with pytest.raises(OniError, match=r"20010910.* is missing"):
        archives.run()
    assert archives.ids() == [0]


def test_a_jump_of_the_producer_is_a_hole_until_it_goes_back(archives):
    [first] = archives.numbers(0)
    archives.archive()
    _, third = archives.numbers(1, 2)
    archives.archive(move_to=third)
    with pytest.raises(OniError, match=f"did not archive .* Start it with -l {first + 1:#x}"):
        archives.run()
    assert archives.ids() == [0]
    archives.archive(move_to=first + 1)
    archives.run()
    assert archives.ids() == [0, 1, 2]


def test_a_commit_whose_beginning_was_not_captured_is_a_hole(archives):
    insert = "INSERT INTO t (id) VALUES ({})".format
    archives.ddl = "CREATE TABLE t (id INT)"
    for lsn, suffix in ((1, ""), (2, "_NO_BEGIN"), (3, "")):
        archives.write(lsn, insert(lsn), suffix=suffix)
    with pytest.raises(OniError, match=r"_NO_BEGIN\.sql committed"):
        archives.run()
    assert archives.ids() == [1]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("status", ["committed", ""])
def test_an_unknown_status_stops_it(archives, form, status):
    path = archives.write(9, "INSERT INTO t (id) VALUES (1)", form=form)
    path.write_text(path.read_text().replace("complete", status))
    with pytest.raises(OniError, match=f"{path.name}, line 1: its status is '{status}'"):
        archives.run()


def test_a_csv_that_is_cut_between_rows_is_refused(archives):
    archives.commit((1, "a"), (2, "b"))
    [path] = archives.archive("csv")
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:2]))
    with pytest.raises(OniError, match="1 of 2 rows"):
        archives.run()
    assert archives.ids() == []


@pytest.mark.parametrize("mode", ["file", "csv"])
def test_a_copy_that_turned_crlf_into_lf_is_refused(archives, mode):
    archives.commit((1, "a\r\nb"))
    [path] = archives.archive(mode)
    path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n"))
    with pytest.raises(OniError, match="lost their CRs"):
        archives.run()


@pytest.mark.parametrize("mode", ["file", "csv"])
def test_a_file_saved_again_as_utf8_is_named_and_the_option_is_obeyed(archives, mode):
    archives.commit((1, "Müller"))
    [path] = archives.archive(mode)
    path.write_bytes(path.read_bytes().decode("latin-1").encode())
    with pytest.raises(OniError, match=r"UTF-8 by all signs.* says iso8859-1. Give --encoding"):
        archives.run()
    archives.run(encoding="utf-8")
    assert archives.rows() == [(1, "Müller")]


@pytest.mark.parametrize("has_journal", [True, False])
def test_text_that_was_like_utf8_in_the_source_stays_as_it_was(archives, has_journal):
    archives.commit((1, "MÃ¼ller"))
    archives.archive("csv")
    if not has_journal:
        shutil.rmtree(archives.folder / ".oni/journal")
    archives.run(encoding=None if has_journal else "latin-1")
    assert archives.rows() == [(1, "MÃ¼ller")]


@pytest.mark.parametrize("spelled", [str.upper, str.title, " {} ".format])
@pytest.mark.parametrize("order", [1, -1])
def test_a_csv_from_a_spreadsheet_gives_the_same_rows(archives, spelled, order):
    archives.commit((1, "a"), (2, "b"))
    [path] = archives.archive("csv")
    header, one, two = (row[::order] for row in csv.reader(io.StringIO(path.read_text())))
    empty = [""] * len(header)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([empty, [], map(spelled, header), one, empty, [" "], two, empty])
    archives.run()
    assert archives.rows() == [(1, "a"), (2, "b")]
