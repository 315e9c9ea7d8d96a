import shutil
import tomllib

import pytest
from support import write_block


@pytest.fixture(scope="session")
def block_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("block")
    write_block(folder)
    return folder


@pytest.fixture
def folder(block_files, tmp_path, monkeypatch):
    """The working folder, with the block's files."""
    own = shutil.copytree(block_files, tmp_path / "block")
    monkeypatch.chdir(own)
    return own


@pytest.fixture
def case(folder):
    return tomllib.loads((folder / "case.toml").read_text())
