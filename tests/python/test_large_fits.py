"""Fits of very many points and of many parameters, and stopping them."""

import signal
import subprocess

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import (
    ORIGIN,
    PROGRAM,
    SPACING,
    TRUTH,
    block,
    block_case,
    read_result,
    run,
    write_block,
    write_case,
    write_mha,
)

QUICK = ["--no-fields", "--no-report", "--device", "cpu", "--quiet"]
SIGMA = 2e-3
POINTS = 150_000


def write_points(file, *columns):
    header = ",".join(["x", "y", "z", "ux", "uy", "uz"][: 3 * len(columns)])
    np.savetxt(file, np.hstack(columns), "%.9g", ",", header=header, comments="")


def probe(folder, labels, count, *arguments):
    """Random points in the solid, with the exact displacements of the folder's case."""
    random = np.random.default_rng(1)
    voxels = np.argwhere(labels > 0)[:, ::-1]
    inside = voxels[random.integers(len(voxels), size=count)] + random.uniform(
        -0.49, 0.49, (count, 3)
    )
    write_points(folder / "at.csv", ORIGIN + SPACING * inside)
    run(folder, "solve", "case.toml", "-o", "exact", "--probe", "at.csv", *arguments, *QUICK)
    table = np.loadtxt(folder / "exact/push.probe.csv", delimiter=",", skiprows=1)
    return table[:, :3], table[:, 3:6]


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloud")
    write_block(folder)
    return folder, *probe(folder, block(), POINTS, "--from", "truth.json")


def fit_cloud(folder, name, *keys):
    keys = ["file=many.csv", f"sigma={SIGMA}", *keys]
    settings = [f"--set=load.push.measured.{key}" for key in keys]
    run(folder, "fit", "case.toml", "-o", name, *QUICK, *settings)
    return read_result(folder / name)


def test_pools_give_the_answer_and_the_residuals_of_single_points(cloud):
    folder, points, moves = cloud
    turned = Rotation.from_rotvec([0.02, -0.03, 0.01]).apply(points + moves) + 0.1
    noise = np.random.default_rng(2).normal(0, SIGMA, points.shape)
    write_points(folder / "many.csv", points, turned - points + noise)
    pooled, single = fit_cloud(folder, "pooled"), fit_cloud(folder, "single", "pool=false")

    assert pooled["loads"]["push"]["pools"] == 32768
    assert "pools" not in single["loads"]["push"]
    assert pooled["warnings"] == single["warnings"] == []
    for name, truth in TRUTH.items():
        own, other = pooled["parameters"][name], single["parameters"][name]
        assert abs(own["value"] - other["value"]) < 0.2 * other["std"]
        assert own["std"] == pytest.approx(other["std"], rel=0.03)
        assert abs(own["value"] - truth) < 4 * own["std"]
    assert pooled["misfit"] == pytest.approx(single["misfit"], rel=1e-5)
    tables = [
        np.loadtxt(folder / name / "push.residuals.csv", delimiter=",", skiprows=1)
        for name in ("pooled", "single")
    ]
    np.testing.assert_allclose(*tables, atol=0.01 * SIGMA)


def test_noise_that_a_pool_shares_widens_its_error_bars(cloud):
    """Each place is measured four times with one error, so there are a quarter as many."""
    folder, points, moves = cloud
    random = np.random.default_rng(3)
    count = POINTS // 4
    noisy = moves[:count] + random.normal(0, SIGMA, (count, 3))
    write_points(folder / "many.csv", points[:count], noisy)
    once = fit_cloud(folder, "once")["parameters"]["soft.nu"]
    write_points(folder / "many.csv", np.tile(points[:count], (4, 1)), np.tile(noisy, (4, 1)))
    assert fit_cloud(folder, "fourfold")["parameters"]["soft.nu"]["std"] == pytest.approx(
        once["std"], rel=0.2
    )


def test_wild_points_are_counted_singly_in_pools(cloud):
    folder, points, moves = cloud
    noisy = moves + np.random.default_rng(4).normal(0, SIGMA, points.shape)
    noisy[::500] += np.random.default_rng(5).choice([-0.2, 0.2], (300, 3))
    write_points(folder / "many.csv", points, noisy)
    found = {own["code"]: own["text"] for own in fit_cloud(folder, "wild")["diagnostics"]}
    assert found["wild-points"].startswith(f"300 of the {POINTS} points")


@pytest.fixture(scope="module")
def regions(tmp_path_factory):
    """A block of 24 moduli with 4,000 noisy points, its truth, and an uninterrupted fit."""
    folder = tmp_path_factory.mktemp("regions")
    z, y, x = np.mgrid[:16, :12, :10]
    labels = (1 + x // 5 + 2 * (y // 4) + 6 * (z // 4)).astype(np.uint8)
    write_mha(folder / "scan.mha", labels)
    moduli = np.random.default_rng(6).uniform(2000, 12000, 24)
    case = block_case()
    case["material"] = {f"r{i}": {"label": i + 1, "E": E, "nu": 0.3} for i, E in enumerate(moduli)}
    write_case(folder / "case.toml", case)
    points, moves = probe(folder, labels, 4000)
    write_points(
        folder / "dvc.csv", points, moves + np.random.default_rng(7).normal(0, 1e-4, moves.shape)
    )

    force = read_result(folder / "exact")["loads"]["push"]["reactions"]["top"][2]
    case["load"] = block_case(force)["load"]
    for material in case["material"].values():
        material["E"] = {"min": 500, "max": 30000}
    write_case(folder / "case.toml", case)
    run(folder, "fit", "case.toml", "-o", "whole", *QUICK)
    return folder, moduli, read_result(folder / "whole")


def test_many_regions_come_back_within_their_errors_in_few_solves(regions):
    _, moduli, result = regions
    found = [result["parameters"][f"r{i}.E"] for i in range(len(moduli))]
    errors = (np.array([own["value"] for own in found]) - moduli) / [own["std"] for own in found]
    assert np.abs(errors).max() < 3.5
    names = [f"r{i}.E" for i in range(len(moduli))]
    correlations = [[result["correlations"][a][b] for b in names] for a in names]
    # Chi2 with 24 degrees of freedom lies between these 99 times in 100.
    assert 9.9 < errors @ np.linalg.solve(correlations, errors) < 45.6
    assert result["work"]["full_solves"] < 6 * len(moduli)


def test_a_fit_of_many_regions_that_is_stopped_again_and_again_ends_in_the_same_bits(regions):
    folder, _, whole = regions
    command = [PROGRAM, "fit", "case.toml", "-o", "stopped", "--resume", *QUICK]
    steps = folder / "stopped/run.steps"
    for size in (1e5, 1e6, 3e6, 6e6):
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
            while process.poll() is None and not (steps.exists() and steps.stat().st_size > size):
                pass
            process.send_signal(signal.SIGTERM)
            assert "stopped by SIGTERM" in process.communicate()[1]
    run(folder, *command[1:])
    result = read_result(folder / "stopped")
    assert result["work"]["resumed_steps"] > 50
    assert (result["parameters"], result["warnings"]) == (whole["parameters"], whole["warnings"])
