import shutil
import tomllib

import pytest
import voxfit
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


@pytest.fixture
def plain_case(case):
    """With fixed constants, and without measurements."""
    del case["load"]["push"]["measured"]
    for material in case["material"].values():
        material |= {"E": 1000, "nu": 0.3}
    return case


@pytest.fixture
def read(folder, plain_case):
    """The materials of a scan, in their place. `claims` are the greys of the block's two."""

    def materials(name, data=None, claims=None, **image):
        if data is not None:
            (folder / name).write_bytes(data)
        for material, value in zip(plain_case["material"].values(), claims or (), strict=False):
            material.pop("label", None)
            material["grey"] = [value - 0.01, value + 0.01]
        return voxfit.solve(plain_case | {"image": {"file": name, **image}}).volume("material")

    return materials
