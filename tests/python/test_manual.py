"""Runs the manual: each page's blocks in their order, in a folder with an example."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib

import jsonschema
import pytest
from support import PROGRAM, ROOT, read_result, run, write_case

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCHEMA = json.loads((ROOT / "schema/case.schema.json").read_text())
# These build or install, so .ci/run or scripts/check-release has them in place of this test.
BUILDING = re.compile(
    r"^(scripts/|build/|sudo |pip |cmake |cpack |micromamba |rattler-build )", re.MULTILINE
)
SLURM = 'srun() { shift; "$@"; }; SLURM_ARRAY_TASK_ID=1\n'


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    run(folder, "example", "slices", ".")
    return folder


def run_case(folder, text):
    """A whole case replaces the folder's, and a part is tried in the place of its tables."""
    given = tomllib.loads(text)
    whole = {**tomllib.loads((folder / "case.toml").read_text()), **given}
    jsonschema.validate(whole, SCHEMA)
    if "image" in given:
        (folder / "case.toml").write_text(text)
        run(folder, "fit", "case.toml", "-o", "tried", "--no-fields")
        estimate = read_result(folder / "tried")["parameters"]["bone.E"]
        assert (
            abs(estimate["value"] - 12000)
            < 3 * estimate["total_std" if "scan =" in text else "std"]
        )
        return
    write_case(folder / "part.toml", whole)
    command = "fit" if "min" in text or "material" not in given else "solve"
    run(folder, command, "part.toml", "-o", "tried", "--no-fields", "--set", "image.coarsen=4")


def require_in_ci(text):
    names = ("build", "check-packages", "check-release")
    files = [ROOT / ".ci/run", *(ROOT / "scripts" / name for name in names)]
    scripts = "".join(file.read_text() for file in files)
    for line in text.splitlines():
        assert line.split("#")[0].strip().removeprefix("sudo ") in scripts


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_block_runs(page, example, tmp_path):
    folder = tmp_path / "page"
    if "`voxfit example two-scans .`" in page.read_text():
        run(tmp_path, "example", "two-scans", folder)
    else:
        shutil.copytree(example, folder)
    environment = {
        **os.environ,
        "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
    }
    printed, program = "", ""
    for language, text in blocks(page):
        if language == "toml":
            run_case(folder, text)
        elif language == "sh" and BUILDING.search(text):
            require_in_ci(text)
        elif language == "sh":
            if "mpirun" in text and "no MPI" in run(folder, "devices").stdout:
                continue
            script = f"{SLURM}{text}\npwd"
            printed = subprocess.check_output(
                ["bash", "-ec", script], cwd=folder, env=environment, text=True
            )
            folder = tmp_path / printed.splitlines()[-1]
        elif language == "python":
            program += text
        elif language == "text":
            require_alike(text, printed)
        else:
            # scripts/check-packages builds these.
            assert (page.name, language) in {("cpp.md", "cpp"), ("cpp.md", "cmake")}
    if program:
        subprocess.run([sys.executable, "-c", program], cwd=folder, env=environment, check=True)


def test_the_two_scans_have_the_budget_that_their_page_discusses(tmp_path):
    """The summary rounds these to two digits, and two of them lie on the edge of a rounding."""
    run(tmp_path, "example", "two-scans", ".")
    run(tmp_path, "fit", "case.toml", "-o", "out", "--no-fields", "--no-report")
    budget = read_result(tmp_path / "out")["parameters"]["bone.E"]["budget"]
    parts = {"noise": 162.4, "force": 61.35, "surface": 255.1, "mesh": 114.3, "ends": 115.8}
    assert {name: budget[name] for name in parts} == pytest.approx(parts, rel=0.02)


def require_alike(shown, printed):
    """The same words. Numbers may differ in their last digits from one CPU to another."""
    number = r"-?\d+\.?\d*(?:e-?\d+)?"
    lines = {tuple(re.sub(number, "0", line).split()): line for line in printed.splitlines()}
    for line in shown.splitlines():
        actual = lines[tuple(re.sub(number, "0", line).split())]
        values = [[float(own) for own in re.findall(number, text)] for text in (line, actual)]
        assert values[0] == pytest.approx(values[1], rel=0.02)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_flags_exist(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", text):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings
            ]
    for name, words in re.findall(r"`(?:\w+=\S+ )?(?:build/)?(voxfit(?:-\w+)?) ([^`]*)`", text):
        if not (PROGRAM.parent / name).exists():
            continue
        command = [
            own for own in words.split() if own.isalpha() and own.islower() and own != "cuda"
        ][:1]
        helps = [
            subprocess.check_output([PROGRAM.parent / name, *own, "--help"], text=True)
            for own in ([], command)
        ]
        for word in [*command, *re.findall(r"--[\w-]+", words)]:
            assert word in "".join(helps), (name, words)


def test_the_case_reference_has_every_key():
    text = (ROOT / "docs/case.md").read_text()
    for name, table in SCHEMA["definitions"].items():
        for key in table.get("properties", ()):
            assert re.search(rf"[`.]{key}\b", text), (name, key)
