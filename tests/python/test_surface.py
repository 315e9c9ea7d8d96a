"""Surfaces that are recovered from scans which SciPy blurs, of shapes with a closed form."""

import numpy as np
import pytest
import voxfit
from bars import MODULUS, RANGE, codes, fit, noisy, table
from scipy import ndimage
from trials import quietly

VOXEL, VOID, SOLID, SPLIT = 0.05, 8000, 28000, 4
RODS = [
    (8 + 12 * (k % 4) + k % 3 / 3, 8 + 12 * (k // 4) + k % 5 / 5, 1.5 + k % 7 / 4)
    for k in range(16)
]
"""The x, y and radius of each, in voxels."""
AREA = sum(np.pi * radius**2 for _, _, radius in RODS) * VOXEL**2
LAYERS, STRAIN = 24, -0.004


def centres(*counts):
    return np.ix_(*[(np.arange(SPLIT * count) + 0.5) / SPLIT for count in counts])


def scanned(solid, blur=0.7, noise=0.04, seed=0):
    """`solid` has SPLIT cells along a voxel's edge."""
    blurred = ndimage.gaussian_filter(solid.astype(np.float32), blur * SPLIT)
    shape = [part for count in solid.shape for part in (count // SPLIT, SPLIT)]
    levels = noisy(blurred.reshape(shape).mean((1, 3, 5)), noise, seed)
    return np.round(VOID + (SOLID - VOID) * levels).astype(np.uint16)


def rods(**scanner):
    _, y, x = centres(1, 52, 52)
    section = sum(np.hypot(x - a, y - b) < radius for a, b, radius in RODS)
    return scanned(np.repeat(section, SPLIT * LAYERS, 0), **scanner)


def case_of(greys, grey="auto", **image):
    ends = {"bottom": ("z-", 0), "top": ("z+", STRAIN * LAYERS * VOXEL)}
    return {
        "image": {
            "file": voxfit.Volume(greys, VOXEL, (VOXEL / 2,) * 3),
            "parts": "spanning",
            **image,
        },
        "material": {"bone": {"grey": grey, "E": MODULUS, "nu": 0}},
        "load": {
            "push": {
                "boundary": {
                    name: {"face": face, "displacement": {"x": 0, "y": 0, "z": travel}}
                    for name, (face, travel) in ends.items()
                }
            }
        },
    }


def solved(case, **keys):
    return quietly(voxfit.solve, case, **keys)


def force_ratio(result):
    return result.reactions["push"]["top"][2] / (MODULUS * STRAIN * AREA)


@pytest.mark.parametrize(("blur", "noise"), [(0.2, 0.05), (0.5, 0.02), (0.7, 0.05), (1.0, 0.08)])
def test_the_greys_the_blur_and_the_volume_are_found(blur, noise):
    result = solved(case_of(rods(blur=blur, noise=noise)))
    found = result.data["model"]["surface"]
    contrast = SOLID - VOID
    assert found["void"]["value"] == pytest.approx(VOID, abs=0.01 * contrast)
    assert found["solid"]["value"] == pytest.approx(SOLID, abs=0.04 * contrast)
    assert found["blur"]["value"] == pytest.approx(blur * VOXEL, abs=0.1 * VOXEL)
    assert found["noise"] == pytest.approx(noise * contrast, rel=0.1)
    volume = found["volume"]
    assert abs(volume["value"] - AREA * LAYERS * VOXEL) < 3 * volume["std"] < 0.1 * volume["value"]
    assert (
        abs(force_ratio(result) - 1) < 2.5 * found["error"] * found["area"] / volume["value"] < 0.12
    )


@pytest.mark.parametrize("image", [{}, {"refine": 2}, {"smooth": 0.5}, {"blur": 0.7 * VOXEL}])
def test_known_greys_keep_the_volume_however_the_scan_is_prepared(image):
    result = solved(case_of(rods(), {"void": VOID, "solid": SOLID}, **image))
    model = result.data["model"]
    assert model["spacing"] == pytest.approx([VOXEL / image.get("refine", 1)] * 3)
    volume = model["elements"] * np.prod(model["spacing"])
    assert volume == pytest.approx(AREA * LAYERS * VOXEL, rel=0.015)
    assert model["surface"]["solid"] == {"value": SOLID, "std": 0}


@pytest.mark.parametrize("grey", ["auto", [VOID + 0.3 * (SOLID - VOID), 65535]])
def test_the_total_error_covers_what_a_threshold_costs(grey):
    case = case_of(rods(), grey)
    case["material"]["bone"]["E"] = RANGE
    force = MODULUS * STRAIN * AREA
    case["load"]["push"]["boundary"]["top"]["reaction"] = {"z": force, "sigma": abs(force) / 1000}
    modulus = fit(case).parameters["bone.E"]
    error = abs(modulus.value - MODULUS)
    assert modulus.largest_part == "surface"
    assert error < 2 * modulus.total_std
    if grey == "auto":
        assert modulus.total_std < 0.05 * MODULUS
    else:
        assert error > max(0.15 * MODULUS, 0.5 * modulus.total_std, 50 * modulus.std)


def test_a_drawing_with_noise_keeps_its_voxels():
    drawn = (rods(blur=0, noise=0) > (VOID + SOLID) / 2).astype(int)
    greys = noisy(50.0 + 110 * drawn + 30 * ndimage.binary_erosion(drawn), 8).astype(np.uint8)
    model = quietly(voxfit.check, case_of(greys)).data["model"]
    assert model["elements"] == pytest.approx(drawn.sum(), rel=0.005)
    assert model["surface"]["blur"]["value"] == 0


def test_a_neck_thinner_than_a_voxel_stays_and_a_gap_does_too():
    z, y, x = centres(28, 30, 44)

    def parts(profile):
        beads = sum(np.hypot(x - a, y - b) < profile for a in (8, 22, 36) for b in (8.5, 21.5))
        greys = scanned(beads, noise=0.01)
        case = case_of(greys, {"void": VOID, "solid": SOLID}, parts="largest", blur=0.7 * VOXEL)
        model = solved(case).data["model"]
        return round(1 + model["removed_voxels"] / model["elements"])

    # Six pairs of cones, whose tips overlap in a neck of 0.6 voxels, or are 2 voxels apart.
    assert parts(np.minimum(0.3 + 0.8 * abs(z - 14), 3.5)) == 6
    assert parts(np.minimum(0.8 * (abs(z - 14) - 1), 3.5)) == 12


@pytest.mark.parametrize("holder", [17000, 60000, 0, np.nan])
def test_a_holder_outside_the_region_does_not_move_the_surface(holder):
    greys = rods()
    padded = np.pad(greys - float(VOID), ((0, 0), (20, 20), (20, 20)))
    padded += VOID + noisy(0 * padded, 800) * (padded == 0)
    y, x = np.indices(padded.shape[1:]) - 45.5
    padded[:, np.hypot(x, y) > 35] = holder
    result = solved(case_of(padded, region={"diameter": 64 * VOXEL}))
    assert force_ratio(result) == pytest.approx(force_ratio(solved(case_of(greys))), abs=0.02)


def disc(radius):
    _, y, x = centres(1, 52, 52)
    return np.repeat(np.hypot(x - 26, y - 26) < radius, SPLIT * LAYERS, 0)


@pytest.mark.parametrize("third", ["none", "platen", "bath"])
def test_a_third_phase_is_warned_of(third):
    levels = disc(12).astype(float)
    if third == "platen":
        levels[: 8 * SPLIT] = 1.3
    if third == "bath":
        levels = np.maximum(levels, 0.3 * disc(21))
    case = case_of(scanned(levels), {"void": VOID, "solid": SOLID} if third == "platen" else "auto")
    assert quietly(voxfit.check, case).has("third-phase") == (third != "none")


@pytest.mark.parametrize("noise", [0.02, 0.06, 0.1])
def test_noise_that_biases_a_modulus_is_warned_of(noise):
    assert quietly(voxfit.check, case_of(rods(noise=noise))).has("noisy-scan") == (noise == 0.1)


def test_a_block_whose_faces_lie_between_the_voxels_is_still_blurred():
    z, y, x = centres(52, 36, 36)
    greys = scanned((abs(x - 18) < 10) & (abs(y - 18) < 10) & (abs(z - 26) < 20), noise=0.02)
    found = quietly(voxfit.check, case_of(greys)).data["model"]["surface"]
    assert found["blur"]["value"] == pytest.approx(0.7 * VOXEL, rel=0.1)
    assert found["volume"]["value"] == pytest.approx(400 * 40 * VOXEL**3, rel=0.005)


@pytest.mark.parametrize("kind", ["noise", "ramp", "labels"])
def test_an_image_without_two_phases_gets_a_message(kind):
    z = np.indices((30, 30, 30))[0]
    images = {
        "noise": noisy(0.0 * z, 500) + 9000,
        "ramp": noisy(300.0 * z, 50) + 900,
        "labels": z // 10,
    }
    with pytest.raises(ValueError, match="cannot find two phases"):
        voxfit.check(case_of(images[kind].astype(np.uint16)))


def test_given_greys_that_are_not_the_scans_are_warned_of():
    case = case_of(rods(), {"void": VOID, "solid": 2 * SOLID})
    assert "not-two-phases" in codes(quietly(voxfit.check, case))


def test_smoothing_comes_before_a_plain_threshold():
    greys = rods(noise=0.1)
    threshold = (VOID + SOLID) // 2
    model = quietly(voxfit.check, case_of(greys, [threshold, 65535], smooth=1)).data["model"]
    expected = (np.round(ndimage.gaussian_filter(greys.astype(float), 1)) >= threshold).sum()
    assert model["elements"] + model["removed_voxels"] == pytest.approx(expected, rel=0.003)


def test_refined_labels_are_the_same_body_at_the_same_place():
    case = case_of(np.ones((LAYERS, 4, 5), np.uint8), [1, 1], refine=3)
    points = np.random.default_rng(0).uniform(0, 1, (50, 3)) * [5, 4, LAYERS] * VOXEL
    case["load"]["push"]["measured"] = {
        "file": table(points, points * [0, 0, STRAIN]),
        "rigid_motion": False,
    }
    result = solved(case)
    assert result.data["model"]["elements"] == 27 * 20 * LAYERS
    assert result.reactions["push"]["top"][2] == pytest.approx(
        MODULUS * STRAIN * 20 * VOXEL**2, 1e-4
    )
    assert result.data["misfit"]["rms"] < 1e-7


def test_the_surface_does_not_depend_on_the_threads():
    case = case_of(np.tile(rods(), (1, 2, 2)))
    one, three = (voxfit.check(case, threads=count).data["model"] for count in (1, 3))
    assert one == three
