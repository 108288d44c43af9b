from contextlib import closing

import pytest

from oni_producer.outputs.buffer import files
from tests.producer.buffering.rig import Rig


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FILE_BYTES", 4000)
    with closing(Rig(tmp_path / "buffer")) as built:
        yield built
