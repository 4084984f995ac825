import tempfile

import pytest

from tests.checking import planted  # noqa: F401 (its passes register)


@pytest.fixture(autouse=True)
def reproducers_in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
