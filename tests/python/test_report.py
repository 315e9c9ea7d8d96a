"""Opens reports in Debian's headless Chromium."""

import base64
import csv
import json
import os
import shlex
import subprocess
import zlib
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.stats
import voxfit
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait
from support import TRUTH, block, read_csv, read_result, run, write_case

TAG = "<img src=x onerror=f()>"
SPECIMENS = Path(os.environ.get("VOXFIT_CASES", "none"))


class Page:
    def __init__(self, driver, file):
        self.driver = driver
        self.url = file.resolve().as_uri()
        assert file.stat().st_size < 10_000_000
        driver.get(self.url)
        self.wait(lambda: self.call("document.body.dataset.drawn") or self.require_quiet())
        self.require_quiet()

    def call(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def wait(self, condition):
        WebDriverWait(self.driver, 120, 0.1).until(lambda _: condition())

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector="main"):
        return self.call(f"document.querySelector('{selector}').innerText")

    def traces(self, figure):
        return self.call(f"document.querySelector('#{figure}-figure .plot').data")

    def require_quiet(self):
        assert self.driver.get_log("browser") == []
        events = [
            json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")
        ]
        urls = {
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
        }
        assert {url for url in urls if not url.startswith(("data:", "blob:"))} <= {self.url}

    def drawn_figures(self):
        marks = ".point, .js-line, .hm image, .contourfill path, .imagelayer image"
        counts = self.call(
            "[...document.querySelectorAll('figure')]"
            f".map(figure => [figure.id, figure.querySelectorAll('{marks}').length])"
        )
        assert all(count > 0 for _, count in counts), counts
        return {name.removesuffix("-figure") for name, _ in counts}


@pytest.fixture(scope="module")
def driver():
    options = webdriver.ChromeOptions()
    for argument in (
        "--headless=new",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--window-size=1100,1000",
    ):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as own:
        own.get("about:blank")
        own.get_log("performance")
        yield own


@pytest.fixture
def show(driver, folder):
    def run_and_open(*arguments, status=0):
        run(folder, *arguments, "-o", "out", status=status)
        return Page(driver, folder / "out/report.html")

    return run_and_open


def data_in(file):
    return json.loads(file.read_text().split('id="data">')[1].split("</script>")[0])


def test_a_fit_has_its_answer_its_plots_and_a_slider(show, folder):
    page = show("fit", "case.toml", "--seed", 7, "--set", "load.push.measured={file='dvc.csv'}")
    assert page.drawn_figures() == {
        "specimen",
        "displacements",
        "model",
        "stresses",
        "agreement-1",
        "strains-1",
        "residuals-1",
        "profiles",
        "landscape",
        "correlations",
        "search",
    }
    result = read_result(folder / "out")
    estimate = result["parameters"]["soft.nu"]
    assert "The fit converged" in page.text(".verdict")
    shown = page.text(".answer").split("soft.nu")[1].split()
    assert float(shown[0]) == pytest.approx(estimate["value"], abs=0.05 * estimate["total_std"])
    assert float(shown[2]) == pytest.approx(estimate["total_std"], rel=0.05)
    assert float(shown[4]) == pytest.approx(estimate["std"], rel=0.05)
    hard = result["parameters"]["hard.E"]
    assert f"“{max(hard['budget'], key=hard['budget'].get)}” is largest" in page.text("#budget")

    rows = read_csv("out/push.residuals.csv")
    line = scipy.stats.linregress(rows["model_ux"], rows["ux"])
    rmse = 1000 * np.sqrt(np.mean(rows["residual_ux"] ** 2))
    assert (
        f"slope {line.slope:.4f}, R² {line.rvalue**2:.4f}, RMSE {rmse:.3g} µm"
        in page.find("#agreement-1-figure").text
    )
    assert sum(page.traces("residuals-1")[0]["y"]) == len(rows)
    profile = page.traces("profiles")[4]
    assert np.interp(
        estimate["value"] + estimate["std"], profile["x"], profile["y"]
    ) == pytest.approx(1, rel=0.2)

    assert f"scan.mha\t{zlib.crc32(block().tobytes()):08x}" in page.text("#provenance")
    run(folder, *shlex.split(page.text("#command"))[1:])
    assert read_result(folder / "again")["parameters"] == result["parameters"]

    for figure in ("displacements", "stresses"):
        before = page.find(f"#{figure}-figure").screenshot_as_png
        page.find("input[name=plane]").send_keys(Keys.ARROW_RIGHT)
        assert page.find(f"#{figure}-figure").screenshot_as_png != before
    page.require_quiet()


def test_slices_show_the_fields_where_they_are(show):
    page = show("solve", "case.toml", "--from", "truth.json")
    result = voxfit.solve("case.toml", values=TRUTH)
    stress = result.volume("von_mises")
    for axis in range(3):
        Select(page.find("select[name=Across]")).select_by_index(axis)
        page.find("input[name=plane]").send_keys(Keys.ARROW_RIGHT)
        plane = int(page.find("input[name=plane]").get_property("value"))
        trace = page.traces("stresses")[1]
        expected = stress.array.take(plane, 2 - axis).clip(trace["zmin"], trace["zmax"])
        assert np.array(trace["z"], float) == pytest.approx(
            expected, abs=trace["zmax"] / 500, nan_ok=True
        )
        first = 1 if axis == 0 else 0
        assert np.mean(trace["x"][:2]) == pytest.approx(stress.origin[first])


def test_plots_are_saved_and_the_page_prints(show, driver, tmp_path):
    page = show("fit", "case.toml")
    driver.execute_cdp_cmd(
        "Page.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)}
    )
    for button, name in ((1, "stresses.svg"), (2, "stresses.png")):
        page.find(f"#stresses-figure button:nth-of-type({button})").click()
        page.wait((tmp_path / name).exists)
    assert "von Mises" in "".join(ElementTree.parse(tmp_path / "stresses.svg").getroot().itertext())
    assert (tmp_path / "stresses.png").read_bytes().startswith(b"\x89PNG")
    page.require_quiet()

    (tmp_path / "report.pdf").write_bytes(
        base64.b64decode(driver.execute_cdp_cmd("Page.printToPDF", {})["data"])
    )
    pages = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], text=True).split(
        "\f"
    )
    assert "soft.nu" in pages[0]
    assert len(pages) < 10


def test_posteriors_fronts_sweeps_and_histories_have_their_plots(show, folder, case):
    rival = {"boundary": json.loads(json.dumps(case["load"]["push"]["boundary"]))}
    rival["boundary"]["top"]["reaction"]["z"] *= 1.02
    write_case(folder / "two.toml", {**case, "load": {**case["load"], "rival": rival}})
    page = show("fit", "two.toml", "--set", "search={algorithm='nsga2', samples=500}")
    assert {"posterior", "posterior-pair", "pareto"} <= page.drawn_figures()
    assert page.traces("pareto")[0]["y"] == pytest.approx(
        read_csv("out/pareto.csv")["rival.chi2"], rel=1e-6
    )
    Select(page.find("#slices select[name=Load]")).select_by_index(1)
    assert "no such measurement" in page.text("#displacements-figure")

    page = show("sweep", "case.toml", "--sobol", 200)
    assert page.drawn_figures() == {"sobol", "rows", "specimen", "materials"}
    assert page.traces("rows")[0]["y"] == pytest.approx(read_csv("out/sweep.csv")["chi2"], rel=1e-6)

    timed = [
        "load.push.time={step=1e-7, steps=30}",
        *(f"material.{name}.mass_density=2e-9" for name in case["material"]),
    ]
    del case["load"]["push"]["measured"], case["load"]["push"]["boundary"]["top"]["reaction"]
    write_case(folder / "timed.toml", case)
    page = show("solve", "timed.toml", "--from", "truth.json", *(f"--set={own}" for own in timed))
    assert page.traces("history-1")[-2]["y"] == pytest.approx(
        read_csv("out/push.reactions.csv")["strain_energy"], rel=1e-6
    )


def test_a_failed_or_an_open_fit_says_so_first(show):
    page = show("fit", "case.toml", "--set", "solver.max_iterations=1", status=3)
    assert "did not converge. Do not use its numbers" in page.text(".verdict")
    page = show(
        "fit", "case.toml", "--set", "load.push.boundary.top={face='z+', displacement={z=-0.05}}"
    )
    assert "The data do not fix hard.E" in page.text(".verdict")
    assert "hard.E/soft.E" in page.text(".answer")
    assert "landscape" in page.drawn_figures()


def test_check_shows_a_wrong_frame_and_replaces_no_results(show, folder):
    assert show("check", "case.toml").drawn_figures() == {"specimen", "materials"}
    page = show("check", "case.toml", "--set", "image.origin=[50, 0, 0]", status=2)
    assert "none of its" in page.text(".verdict").lower()
    missed = next(own for own in page.traces("specimen")[::-1] if "outside" in own.get("name", ""))
    assert missed["x"] == pytest.approx(read_csv("dvc.csv")["x"], abs=1e-4)

    before = (folder / "truth/report.html").read_bytes()
    assert "would be lost" in run(folder, "check", "case.toml", "-o", "truth", status=2).stderr
    assert (folder / "truth/report.html").read_bytes() == before


def test_names_stay_text(show, folder, case):
    load = "<!--<script>&amp;'$(touch hit)"
    case["material"] = dict(zip((TAG, "=1+1"), case["material"].values(), strict=True))
    case["load"] = {load: case["load"]["push"]}
    boundaries = case["load"][load]["boundary"]
    boundaries["</script><a href='//x'>a</a>"] = boundaries.pop("top")
    write_case(folder / "odd $(name).toml", case)
    for command, table in (
        (["fit", "--set", "search.samples=200"], "posterior"),
        (["sweep", "--grid", 2], "sweep"),
    ):
        page = show(*command, "odd $(name).toml")
        page.drawn_figures()
        assert page.call("document.querySelectorAll('img, main script, svg a').length") == 0
        labels = page.call(
            "[...document.querySelectorAll('svg text')].map(node => node.textContent)"
        )
        assert {f"{TAG}.E (MPa)", "=1+1.nu", "</script><a href='//x'>a</a>"} <= set(labels)
        assert TAG in page.text("#specimen table")
        words = subprocess.check_output(
            ["sh", "-c", f"printf '%s\\n' {page.text('#command')}"], text=True
        )
        assert "odd $(name).toml" in words.splitlines()
        with (folder / f"out/{table}.csv").open() as file:
            assert next(csv.reader(file))[:3] == [f"{TAG}.E", "'=1+1.E", "'=1+1.nu"]


@pytest.mark.parametrize("name", ["../up", "..", "/tmp/up", "a\\..\\b", "a\0b", ""])
def test_a_loads_name_leads_nowhere_else(folder, case, name):
    case["load"] = {name: case["load"]["push"]}
    write_case(folder / "case.toml", case)
    before = set(folder.parent.rglob("*"))
    assert "becomes a file name" in run(folder, "fit", "case.toml", "-o", "out", status=2).stderr
    assert set(folder.parent.rglob("*")) == before


@pytest.mark.filterwarnings("ignore::voxfit.ResultWarning")
def test_the_page_stays_under_ten_megabytes(driver, tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.integers(1, 4097, (40, 40, 40), np.uint16)
    points = np.hstack([rng.uniform(0, 39, (60_000, 3)), rng.normal(0, 0.01, (60_000, 3))])
    ends = {
        side: {"face": side, "displacement": {"z": i / 100}} for i, side in enumerate(("z-", "z+"))
    }
    case = {
        "image": {"file": labels, "spacing": 1},
        "material": {f"{'m' * 60}{m}": {"label": m, "E": 1000, "nu": 0.3} for m in range(1, 4097)},
        "load": {f"load{i}": {"boundary": ends} for i in range(14)},
    }
    for i in range(2):
        case["load"][f"load{i}"]["measured"] = {"file": points}
    voxfit.solve(case).write_report(tmp_path / "report.html")
    assert "Only the first 12 loads" in Page(driver, tmp_path / "report.html").text()


def test_ranks_write_the_same_pictures(folder):
    run(folder, "solve", "case.toml", "-o", "three", "--from", "truth.json", ranks=3)
    run(folder, "solve", "case.toml", "-o", "one", "--from", "truth.json")
    pages = [data_in(folder / name / "report.html") for name in ("one", "three")]
    assert pages[0]["specimen"] == pages[1]["specimen"]

    def pixels(slices):
        places, levels = (
            base64.b64decode(own) for own in (slices["places"], slices["loads"][0][2]["levels"])
        )
        return dict(zip(np.frombuffer(places, np.uint32), levels, strict=True))

    assert pixels(pages[1]["slices"]) == pytest.approx(pixels(pages[0]["slices"]), abs=1)


def test_a_blurred_scan_has_its_histogram_its_outline_and_its_threshold(show, folder):
    run(folder, "example", "blurred-scan", "scan")
    page = show("fit", "scan/case.toml", "--no-fields")
    assert {"histogram", "outline", "threshold"} <= page.drawn_figures()
    result = read_result(folder / "out")
    curve = page.traces("threshold")[2]
    assert np.all(np.diff(curve["y"]) >= 0)
    assert np.interp(
        result["model"]["surface"]["threshold"], curve["x"], curve["y"]
    ) == pytest.approx(result["parameters"]["bone.E"]["value"], rel=0.01)


@pytest.mark.parametrize(("command", "maps"), [("fit", 3), ("correlate", 2)])
def test_two_scans_have_their_fields_their_residual_and_their_noise(show, folder, command, maps):
    run(folder, "example", "two-scans", "scans")
    page = show(command, "scans/case.toml", "--set", "image.repeat=repeat.mha")
    assert {"field-1", "residual-1", "repeat-1"} <= page.drawn_figures()
    planes = [np.array(own["z"], float) for own in page.traces("field-1")]
    assert len(planes) == maps
    # The load shortens the specimen by 0.8%, in micrometres a millimetre.
    for plane in planes[:-1]:
        slope = np.nanmedian(np.diff(plane, axis=0)) / page.traces("field-1")[0]["dy"]
        assert slope == pytest.approx(-8, rel=0.2)
    page.require_quiet()


def test_a_map_lies_over_the_greys(show, folder):
    run(folder, "example", "lesion", "lesion")
    page = show("fit", "lesion/case.toml", "--no-fields")
    assert {"map", "map-greys"} <= page.drawn_figures()
    greys, moduli = (np.array(own["z"], float) for own in page.traces("map")[:2])
    assert greys[np.isfinite(moduli)].min() > np.median(greys)
    assert np.nanmin(moduli) == pytest.approx(4000, rel=0.25)
    assert np.nanmedian(moduli) == pytest.approx(12000, rel=0.05)


def test_an_apparent_stiffness_has_its_modulus_by_direction(show, folder):
    page = show("homogenise", "case.toml", "--from", "truth.json")
    assert "directions" in page.drawn_figures()
    constants = read_result(folder / "out")["homogenised"]["constants"]
    in_xz = page.traces("directions")[3]
    assert [in_xz["x"][0], in_xz["y"][45]] == pytest.approx([constants["E1"], constants["E3"]])
    assert 'symmetry = "orthotropic"' in page.text("#material")


def test_each_load_has_its_own_column(show, folder, case):
    case["load"]["again"] = case["load"]["push"]
    write_case(folder / "case.toml", case)
    assert "Parameter\tagain\tpush\tAll loads" in show("fit", "case.toml").text("#steps")


@pytest.mark.parametrize("name", ["steel-plate", "vertebra"])
def test_real_specimens(show, name):
    if not SPECIMENS.is_dir():
        pytest.skip("VOXFIT_CASES names no folder of specimens")
    assert len(show("fit", SPECIMENS / name / "case.toml", "--no-fields").drawn_figures()) == 11


def test_each_report_has_a_paragraph_on_its_methods(show):
    text = show("fit", "case.toml", "--set", "solver.tolerance=2e-6").text("#methods-text")
    elements = np.count_nonzero(block())
    for words in (
        f"{elements} trilinear",
        "nu = 0.25",
        "E from 100 to 30000 MPa",
        "uz = -0.05",
        "2e-06",
    ):
        assert words in text


def test_a_study_shows_its_groups_and_links_to_its_specimens(show, folder, driver):
    rows = [(TAG, TAG, 0.25), ("b", TAG, 0.27), ("c", "x", 0.2), ("d", "x", 0.22), ("e", "x", 7)]
    with (folder / "table.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("name", f"kind {TAG}", "material.hard.nu"), *rows])
    page = show("study", "case.toml", "--table", "table.csv", "--no-fields", status=2)
    assert page.drawn_figures() == {"groups", "volume"}
    assert "4 of 5 specimens fitted" in page.text(".verdict")
    assert "Poisson" in page.text("#specimens")
    assert "Welch" in page.text("#methods-text")
    with (folder / "out/study.csv").open(newline="") as stream:
        found = list(csv.DictReader(stream))
    first, second, means = page.traces("groups")
    assert first["y"] + second["y"] == [float(own["hard.E"]) for own in found[:4]]
    assert first["error_y"]["array"][0] == float(found[0]["hard.E.total_std"])
    assert means["y"][1] == pytest.approx(np.mean(second["y"]))
    link = page.find("#specimens a")
    assert link.text == TAG
    own = Path(unquote(urlparse(link.get_attribute("href")).path))
    assert "The fit converged" in Page(driver, own).text(".verdict")
