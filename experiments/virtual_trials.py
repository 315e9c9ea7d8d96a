"""Fits many seeded virtual experiments, whose truth is known. All measurements are synthetic.

accuracy: trabecular bone in coarse, blurred and noisy scans. Is the true E within the error bar?
scans: the same from two scans and a force, with correlated noise, drifting greys and artefacts.
warnings: small, sound fits of many kinds. How many get a warning all the same?

The simulations are kept in the folder, so a second run only fits.
"""

import argparse
import collections
import hashlib
import json
import re
import subprocess
import tomllib
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft, ndimage, spatial

Table = dict[str, Any]
Shape = tuple[int, int, int]
Voxels = NDArray[Any]

FINE_VOXEL = 0.02
"""In mm. A strut is about ten of these thick."""
BONE_SHAPE = (124, 100, 100)
"""Indexed [z, y, x], as all images here are."""
HELD = {"x": 0, "y": 0, "z": 0}


@dataclass
class Design:
    """One virtual experiment. Its case has ranges, and `truth` their values."""

    kind: str
    case: Table
    truth: dict[str, float]
    flags: Table
    """Of `voxfit simulate`."""
    draw: Callable[[], Voxels] | None
    """Makes the true specimen, unless the case names a file."""
    drawing: bool = False
    """Whether the fit gets the exact shape and supports, in voxels twice as large, and no scan."""
    changes: list[str] = field(default_factory=list)
    """To the case that is fitted, as for --set."""
    drifts: bool = False
    """Whether the scanner spoils its scans."""


# Bone.


def waves(random: Generator, shape: Shape, wavelength: float, stretch: float = 1) -> Voxels:
    """A random field of unit variance, whose waves are `stretch` times as long along z."""
    z, y, x = np.ix_(fft.fftfreq(shape[0]), fft.fftfreq(shape[1]), fft.rfftfreq(shape[2]))
    band = np.exp(-(((np.sqrt(x**2 + y**2 + (stretch * z) ** 2) * wavelength - 1) / 0.3) ** 2))
    values: Voxels = fft.irfftn(fft.rfftn(random.standard_normal(shape, np.float32)) * band, shape)
    return np.asarray(values / values.std())


def spinodal_bone(
    random: Generator, shape: Shape, thickness: float, stretch: float, fraction: float
) -> Voxels:
    """Smooth, branching rods: the highest values of a random field."""
    values = waves(random, shape, 2.8 * thickness, stretch)
    return np.asarray(values > np.quantile(values, 1 - fraction))


def cellular_bone(
    random: Generator, shape: Shape, thickness: float, stretch: float, fraction: float
) -> Voxels:
    """Bent rods on the edges of Voronoi cells, and plates on some of their faces."""
    # The distances are smooth, so half the resolution gives them.
    half = (shape[0] // 2 + 1, shape[1] // 2 + 1, shape[2] // 2 + 1)
    plates = random.uniform(0.5, 2.5) * (fraction - 0.12)
    cell = thickness / 2 * (np.sqrt(4.5 / fraction) + 3 * plates) / np.cbrt(stretch)
    bends = [0.06 * cell * waves(random, half, 1.5 * cell) for _ in range(3)]
    places = np.moveaxis(np.indices(half) + np.array(bends), 0, -1).reshape(-1, 3)
    scale = cell * np.array([stretch, 1, 1])
    lattice = np.indices(np.ceil(half / scale).astype(int) + 3).reshape(3, -1).T - 1.5
    seeds = lattice + random.uniform(0, 1, 3) + random.uniform(-0.4, 0.4, lattice.shape)
    distances, nearest = spatial.KDTree(seeds).query(places / scale, 3)
    # To the walls that the nearest seed shares with the next two.
    normals = (seeds[nearest[:, 1:]] - seeds[nearest[:, :1]]) / scale
    walls = (distances[:, 1:] ** 2 - distances[:, :1] ** 2) / 2 / np.linalg.norm(normals, axis=2)
    chances = random.random((len(seeds), len(seeds)))
    filled = np.triu(chances) + np.triu(chances).T < plates
    depth = np.where(filled[nearest[:, 0], nearest[:, 1]], 1.3 * walls[:, 0], np.hypot(*walls.T))
    depth = depth.reshape(half) * np.exp(0.15 * waves(random, half, cell))
    fine = ndimage.zoom(ndimage.gaussian_filter(depth, 0.7), np.divide(shape, half), order=1)
    return np.asarray(fine < np.quantile(fine, fraction))


def draw_bone(
    seed: int, kind: str, shape: Shape, thickness: float, stretch: float, fraction: float
) -> Voxels:
    """The largest part of the first bone that is thick enough, nearly whole, and has two ends."""
    random = np.random.default_rng(seed)
    make = cellular_bone if kind == "cellular" else spinodal_bone
    scale = thickness
    while True:
        parts, _ = ndimage.label(make(random, shape, scale, stretch, fraction))
        bone = parts == np.bincount(parts[parts > 0]).argmax()
        # Voxels' faces overstate an area by half. 2 V / S is a plate's thickness, and half a rod's.
        area = sum(np.diff(bone, axis=axis).sum() for axis in range(3)) / 1.5
        if 2 * bone.sum() / area < 0.7 * thickness:
            scale *= 1.15
        elif bone.mean() > 0.8 * fraction and min(bone[0].mean(), bone[-1].mean()) > fraction / 3:
            return np.asarray(bone, np.uint8)


def squeeze(length: float, strain: float, axis: str = "z", held: Table = HELD) -> Table:
    """A load between two platens, which hold these components."""
    return {
        "boundary": {
            "bottom": {"face": f"{axis}-", "displacement": held},
            "top": {"face": f"{axis}+", "displacement": {**held, axis: -strain * length}},
        }
    }


def scanner(random: Generator, strut: float) -> Table:
    """Struts of this many mm are 3 to 6 voxels thick."""
    voxel = strut / random.uniform(3, 6)
    void = random.uniform(6000, 15000)
    return {
        "voxel": voxel,
        "blur": random.uniform(0.4, 1) * voxel,
        "void-grey": void,
        "solid-grey": void + random.uniform(12000, 30000),
        "grey-noise": random.uniform(0.02, 0.1),
        "grey-noise-length": random.choice([0, 0.5]) * voxel,
        "mineralisation": random.uniform(0, 0.06),
        "mineralisation-length": random.uniform(0.1, 0.3),
        "point-noise": random.uniform(0.005, 0.03) * voxel,
    }


def bone_trial(random: Generator, shape: Shape = BONE_SHAPE, voxel: float = FINE_VOXEL) -> Design:
    kind = str(random.choice(["cellular", "spinodal"], p=[0.6, 0.4]))
    strut, stretch = random.uniform(0.18, 0.24), random.uniform(1, 1.7)
    fraction = random.uniform(0.15 if kind == "cellular" else 0.22, 0.35)
    seed = int(random.integers(2**31))
    case = {
        "image": {"file": "fine.mha", "spacing": voxel},
        "material": {"bone": {"label": 1, "E": {"min": 1000, "max": 40000}, "nu": 0.3}},
        "load": {"push": squeeze(shape[0] * voxel, random.uniform(0.004, 0.008))},
    }
    return Design(
        kind,
        case,
        {"bone.E": random.uniform(5000, 18000)},
        scanner(random, strut),
        lambda: draw_bone(seed, kind, shape, strut / voxel, stretch, fraction),
    )


def real_trial(random: Generator, image: Path, solid: list[float], strut: float) -> Design:
    """A crop of a real fine scan, loaded along any of its axes."""
    with image.open("rb") as file:
        header = dict(re.findall(r"(\w+) = (.*)", file.read(2000).decode("latin-1")))
    size = np.array(header["DimSize"].split(), int)
    spacing = np.array(header["ElementSpacing"].split(), float)
    axis = int(random.integers(3))
    crop = np.minimum(np.where(np.arange(3) == axis, BONE_SHAPE[0], BONE_SHAPE[1]), size)
    design = bone_trial(random)
    design.case["image"] = {
        "file": str(image.resolve()),
        "crop": {"start": random.integers(size - crop + 1).tolist(), "size": crop.tolist()},
    }
    design.case["material"]["bone"]["grey"] = solid
    del design.case["material"]["bone"]["label"]
    length = crop[axis] * spacing[axis]
    design.case["load"]["push"] = squeeze(length, random.uniform(0.004, 0.008), "xyz"[axis])
    return Design("real", design.case, design.truth, scanner(random, strut), None)


def from_scans(random: Generator, design: Design) -> Design:
    voxel = design.flags["voxel"]
    design.flags |= {"grey-noise-length": random.uniform(0.4, 1) * voxel, "margin": 10}
    design.flags["shift"] = (random.uniform(-4, 4, 3) * voxel).tolist()
    design.flags["turn"] = random.uniform(-3, 3, 3).tolist()
    design.changes = ["load.push.measured={scan='loaded-push.mha'}"]
    design.drifts = True
    return design


def spoil_scans(random: Generator, folder: Path, contrast: float) -> None:
    """Both get the same rings and cupping. The loaded one's gain and offset drift along z."""
    rings = ndimage.gaussian_filter1d(random.standard_normal(400), 0.7)
    for name, drift in (("unloaded", 0), ("loaded-push", 1)):
        header, packed = (folder / f"{name}.mha").read_bytes().split(b"LOCAL\n", 1)
        size = dict(re.findall(r"(\w+) = (.*)", header.decode()))["DimSize"].split()
        greys = np.frombuffer(zlib.decompress(packed), "<u2").reshape([*map(int, size[::-1])])
        z, y, x = np.indices(greys.shape) - np.reshape(greys.shape, (3, 1, 1, 1)) / 2
        radius = np.hypot(x, y)
        fixed = 0.03 * np.interp(radius, range(400), rings) + 0.04 * (radius / x.max()) ** 2
        gain, offset = drift * (random.normal(0, 0.05, 2) + 0.02 * z[..., None] / z.max()).T
        spoilt = greys * (1 + gain.T) + contrast * (fixed + offset.T)
        plain = re.sub(rb"Compressed.*\n", b"", header) + b"LOCAL\n"
        (folder / f"{name}.mha").write_bytes(plain + spoilt.clip(0, 65535).astype("<u2").tobytes())


# Small, sound fits.


def small_bone(random: Generator, kind: str) -> Design:
    design = bone_trial(random, (80, 60, 60), 0.028)
    design.kind = kind
    design.flags["points"] = 1500
    if kind == "bone-steps":
        strains = {"first": 0.003, "second": 0.005, "third": 0.007}
        design.case["load"] = {name: squeeze(2.24, own) for name, own in strains.items()}
    if kind == "bone-measured-ends":
        ends = ("bottom", "top")
        design.changes = [f"load.push.boundary.{end}.displacement=measured" for end in ends]
    return design


def drawn_shape(random: Generator, kind: str) -> Voxels:
    """Labels, or the greys of a density law, in voxels of 0.5 mm."""
    shapes = {"plate": (40, 4, 20), "beam": (48, 8, 8)}
    shape = shapes.get(kind, (int(random.integers(20, 30)), 14, int(random.integers(12, 18))))
    z, y, x = np.indices(shape) - (np.array(shape) - 1).reshape(3, 1, 1, 1) / 2
    if kind == "plate":
        return np.asarray(np.hypot(x, z) > random.uniform(3, 5))
    if kind in ("cylinder", "frictionless"):
        return np.asarray(np.hypot(x, y) < 6)
    if kind == "inclusion":
        return np.asarray(1 + (np.sqrt(x**2 + y**2 + z**2) < random.uniform(4, 5.5)))
    if kind == "layers":
        return np.asarray(1 + (z + random.uniform(-0.4, 0.4) * x > 0))
    if kind == "density-law":
        return np.asarray(np.clip(130 + 30 * waves(random, shape, 12), 50, 250))
    return np.ones(shape)


def drawn_trial(random: Generator, kind: str) -> Design:
    labels = drawn_shape(random, kind).astype(np.uint8)
    modulus, strain = 10 ** random.uniform(3, 5), random.uniform(0.002, 0.005)
    length, area = labels.shape[0] / 2, labels[0].size / 4
    moduli = {"min": modulus / 30, "max": modulus * 10}
    materials: Table = {"a": {"label": 1, "E": moduli, "nu": 0.3}}
    truth = {"a.E": modulus}
    load = squeeze(length, -strain if kind == "plate" else strain)
    travel = strain * length
    if kind in ("inclusion", "layers"):
        materials["b"] = {"label": 2, "E": moduli, "nu": 0.3}
        truth["b.E"] = modulus * random.choice([0.25, 0.5, 2, 3])
    elif kind == "density-law":
        law = {"a": moduli, "b": {"min": 0.5, "max": 3}}
        materials["a"] = {"grey": [1, 255], "density": {"slope": 0.005}, "E": law, "nu": 0.3}
        truth = {"a.E.a": modulus, "a.E.b": random.uniform(1.3, 2.2)}
    elif kind == "beam":
        # The stress at the root is F L / W, and the tip's deflection F L^3 / (3 E I).
        load["boundary"]["top"] = {
            "face": "z+",
            "force": [strain * modulus * 4**3 / 6 / length, 0, 0],
        }
        travel = strain * length**2 / 6
    elif kind == "force":
        load["boundary"]["top"] = {"face": "z+", "force": [0, 0, -strain * modulus * area]}
    else:
        materials["a"]["nu"] = {"min": 0.05, "max": 0.48}
        truth["a.nu"] = random.uniform(0.2, 0.38)
        if kind == "frictionless":
            load = squeeze(length, strain, held={"z": 0})
    case = {
        "image": {"file": "fine.mha", "spacing": 0.25},
        "material": materials,
        "load": {"push": load},
    }
    flags = {
        "points": random.integers(300, 2000),
        "point-noise": random.uniform(0.01, 0.03) * travel,
    }
    return Design(
        kind, case, truth, flags, lambda: np.kron(labels, np.ones((2, 2, 2), np.uint8)), True
    )


SOUND_KINDS = """
    bone cylinder inclusion bone-measured-ends plate beam bone-steps layers frictionless density-law
    force
""".split()  # noqa: SIM905


def design_of(seed: int, arguments: argparse.Namespace) -> Design:
    random = np.random.default_rng(seed)
    if arguments.trials == "warnings":
        kind = SOUND_KINDS[seed % len(SOUND_KINDS)]
        return small_bone(random, kind) if kind.startswith("bone") else drawn_trial(random, kind)
    if arguments.image and seed % 3 == 2:
        design = real_trial(random, arguments.image, arguments.solid, arguments.strut)
    else:
        design = bone_trial(random)
    return from_scans(random, design) if arguments.trials == "scans" else design


# Running.


def as_toml(value: Any) -> str:
    if not isinstance(value, dict):
        return json.dumps(value)
    return "{ " + ", ".join(f"{key} = {as_toml(own)}" for key, own in value.items()) + " }"


def write_case(file: Path, case: Table) -> None:
    file.write_text("".join(f"{key} = {as_toml(table)}\n" for key, table in case.items()))


def write_mha(file: Path, voxels: Voxels) -> None:
    size = " ".join(map(str, voxels.shape[::-1]))
    header = f"NDims = 3\nDimSize = {size}\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    file.write_bytes(header.encode() + voxels.tobytes())


def run(program: Path, *words: object) -> subprocess.CompletedProcess[str]:
    quiet = ["--no-fields", "--no-report", "--quiet", "--threads", "1"]
    return subprocess.run([program, *map(str, words), *quiet], capture_output=True, text=True)


def write_drawing_case(design: Design, folder: Path, fine: Voxels) -> None:
    """The design's case on the coarser drawing, with the simulation's measurements."""
    write_mha(folder / "drawing.mha", fine[::2, ::2, ::2])
    case = json.loads(json.dumps(design.case))
    case["image"] = {
        "file": "drawing.mha",
        "spacing": 0.5,
        "origin": [0.125] * 3,
        "surface_error": 0,
    }
    for name, ready in tomllib.loads((folder / "case.toml").read_text())["load"].items():
        case["load"][name]["measured"] = ready["measured"]
        if reaction := ready["boundary"]["top"].get("reaction"):
            case["load"][name]["boundary"]["top"]["reaction"] = reaction
    write_case(folder / "case.toml", case)


def simulate(design: Design, seed: int, program: Path, cache: Path) -> Path:
    """The experiment's folder. Its name changes with the design, so none is out of date."""
    digest = hashlib.sha256(repr((design.case, design.truth, design.flags)).encode()).hexdigest()
    folder = cache / f"{seed}-{design.kind}-{digest[:6]}"
    if (folder / "done").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    fine = design.draw() if design.draw else None
    if fine is not None:
        write_mha(folder / "fine.mha", fine)
    write_case(folder / "fine.toml", design.case)
    values = {name: {"value": value} for name, value in design.truth.items()}
    (folder / "values.json").write_text(json.dumps({"parameters": values}))
    flags = [word for name, own in design.flags.items() for word in (f"--{name}", *np.ravel(own))]
    flags += ["--from", str(folder / "values.json"), f"--seed={seed}"]
    done = run(program, "simulate", folder / "fine.toml", "-o", folder, *flags)
    if done.returncode != 0:
        raise RuntimeError(f"{folder}: {done.stderr}")
    if design.drawing and fine is not None:
        write_drawing_case(design, folder, fine)
    if design.drifts:
        contrast = design.flags["solid-grey"] - design.flags["void-grey"]
        spoil_scans(np.random.default_rng(seed), folder, contrast)
    (folder / "done").touch()
    return folder


@dataclass
class Trial:
    """A fit's first parameter, relative to its truth. A fit that was refused has NaN."""

    codes: list[str]
    error: float = np.nan
    total_std: float = np.nan
    budget: dict[str, float] = field(default_factory=dict)


def run_trial(seed: int, arguments: argparse.Namespace) -> Trial:
    design = design_of(seed, arguments)
    folder = simulate(design, seed, arguments.program, arguments.folder)
    if arguments.no_fit:
        return Trial([])
    changes = [f"--set={change}" for change in design.changes + arguments.set]
    done = run(arguments.program, "fit", folder / "case.toml", "-o", folder / "fit", *changes)
    if done.returncode not in (0, 3):
        print(f"{folder.name}: {done.stderr.strip()}", flush=True)
        return Trial(["refused"])
    result = json.loads((folder / "fit/result.json").read_text())
    name, truth = next(iter(design.truth.items()))
    estimate = result["parameters"][name]

    def relative(std: float | None) -> float:
        return np.inf if std is None else std / truth

    trial = Trial(
        sorted({own["code"] for own in result["diagnostics"]}),
        estimate["value"] / truth - 1,
        relative(estimate["total_std"]),
        {part: relative(std) for part, std in estimate["budget"].items()},
    )
    line = f"{folder.name:30} {trial.error:+7.1%} +- {trial.total_std:5.1%}"
    if "voxel" in design.flags:
        flags = design.flags
        fraction = json.loads((folder / "result.json").read_text())["model"]["bone_volume_fraction"]
        line += (
            f"  BV/TV {fraction:.2f}, voxel {1000 * flags['voxel']:.0f} um,"
            f" blur {flags['blur'] / flags['voxel']:.2f}, noise {flags['grey-noise']:.0%},"
            f" mineral {flags['mineralisation']:.0%}"
        )
    print(f"{line}  {result['work']['seconds']['total']:.1f} s", *trial.codes, flush=True)
    return trial


def report(trials: list[Trial]) -> None:
    """A refused fit counts as a miss, and as warned of."""
    fitted = [trial for trial in trials if trial.budget]
    errors = np.array([trial.error for trial in fitted])
    totals = np.array([trial.total_std for trial in fitted])
    print(f"\ntruth within 2 total_std: {np.sum(np.abs(errors) <= 2 * totals)} of {len(trials)}")
    if fitted:
        print(f"median total_std: {np.median(totals):.2%}")
        print(
            f"bias: {errors.mean():+.2%} +- {errors.std() / np.sqrt(max(len(errors) - 1, 1)):.2%}"
        )
        print(f"rms error: {np.sqrt(np.mean(errors**2)):.2%}")
        print(f"rms of error / total_std: {np.sqrt(np.mean((errors / totals) ** 2)):.2f}")
    for part in dict.fromkeys(part for trial in fitted for part in trial.budget):
        print(f"  median {part}: {np.median([own.budget.get(part, 0) for own in fitted]):.2%}")
    print(f"fits with a warning: {sum(bool(trial.codes) for trial in trials)} of {len(trials)}")
    counts = collections.Counter(code for trial in trials for code in trial.codes)
    for code, count in counts.most_common():
        print(f"  {code}: {count}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("program", type=Path, help="voxfit")
    add("trials", choices=["accuracy", "scans", "warnings"])
    add("folder", type=Path, help="for the simulations and their fits")
    add("--count", type=int, help="100 for warnings, and otherwise 40")
    add("--first", type=int, default=0, help="the first seed; the others follow it")
    add("--jobs", type=int, default=1, help="trials at once, each on one thread")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="for every fit")
    add("--no-fit", action="store_true", help="only simulate")
    add("--image", type=Path, help="a real fine scan as MetaImage, for every third accuracy trial")
    add("--solid", type=float, nargs=2, help="the range of its bone's greys")
    add("--strut", type=float, default=0.2, help="the thickness of its struts, in mm")
    arguments = parser.parse_args()
    if arguments.image and not arguments.solid:
        parser.error("--image needs --solid")
    count = arguments.count or (100 if arguments.trials == "warnings" else 40)
    seeds = range(arguments.first, arguments.first + count)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        trials = list(pool.map(lambda seed: run_trial(seed, arguments), seeds))
    if not arguments.no_fit:
        report(trials)


if __name__ == "__main__":
    main()
