"""The JSON Schema against the parser."""

import json
import re

import jsonschema
import pytest
import voxfit
from support import ROOT

SCHEMA = json.loads((ROOT / "schema/case.schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
RANGE = {"min": 1, "max": 2}

# Every key, and every form of one. The scan does not exist, so the parser has the only say.
WHOLE = {
    "image": {
        "file": "absent.raw",
        "labels": "b",
        "mask": "d",
        "region": {"axis": "x", "diameter": 1, "centre": [0, 0, 0]},
        "spacing": [1, 1, 1],
        "origin": [0, 0, 0],
        "crop": {"start": [0, 0, 0], "size": [1, 1, 1]},
        "coarsen": 1,
        "smooth": 1,
        "refine": 2,
        "blur": 0.1,
        "surface_error": 0,
        "spacing_error": 0.01,
        "parts": "largest",
        "values": "hu",
        "repeat": "f",
        "background": [3, [4, 5]],
        "slice_order": "files",
        "shape": [1, 1, 1],
        "type": "uint8",
        "byte_order": "big",
        "header_bytes": 0,
    },
    "material": {
        "a": {"label": 1, "E": RANGE, "nu": {"min": 0.1, "max": 0.2}, "mass_density": 1e-9},
        "b": {
            "grey": [1, 2],
            "density": {"slope": 1, "intercept": 0},
            "E": {"a": 1, "b": RANGE, "c": 0, "floor": 1},
            "nu": 0.3,
            "mass_density": 1e-9,
            "tissue": False,
        },
        "c": {"grey": "auto", "label": 2, "E": 1, "nu": 0.3, "mass_density": 1e-9},
        "d": {"grey": {}, "label": 3, "E": 1, "nu": 0.3, "mass_density": 1e-9},
        "e": {
            "label": 4,
            "symmetry": "orthotropic",
            "axes": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
            **dict.fromkeys(("E2", "E3", "G12", "G13", "G23", "angle2", "angle3"), 1),
            **dict.fromkeys(("nu12", "nu13"), 0.1),
            "E1": RANGE,
            "nu23": {"of": "nu13", "ratio": 1},
            "angle1": RANGE,
            "mass_density": 1e-9,
        },
        "f": {
            "label": 5,
            "symmetry": "transverse",
            "axes": {"point": [0, 0, 0], "direction": [0, 0, 1]},
            **dict.fromkeys(("E1", "E3", "G13"), 1),
            **dict.fromkeys(("nu12", "nu13"), 0.1),
            "mass_density": 1e-9,
        },
        "g": {"label": 6, "E": RANGE | {"map": 1, "weight": 1}, "nu": 0.3, "mass_density": 1e-9},
        "cap": {
            "fixture": {
                "face": ["z-"],
                "thickness": 1,
                "embedding": 1,
                "outline": "round",
                "width": 1,
                "centre": [0, 0, 0],
            },
            "E": 1,
            "nu": 0.3,
            "mass_density": 1e-9,
        },
    },
    "load": {
        "push": {
            "boundary": {
                "held": {
                    "face": "z-",
                    "depth": 1,
                    "displacement": {"x": 0, "y": "measured", "z": 0},
                    "reaction": {"x": 1, "y": 1, "z": 1, "sigma": 1},
                },
                "driven": {"box": [[0, 0, 0], [1, 1, 1]], "displacement": "measured"},
                "plate": {
                    "face": "z+",
                    "depth": "auto",
                    "material": "a",
                    "displacement": "platen",
                    "reaction": {"z": 2, "sigma": [1, 1, 1]},
                    "preload": {"z": 1, "sigma": 1},
                    "moment": {"z": 1, "sigma": 1},
                    "pivot": [0, 0, 0],
                    "tilt": "free",
                },
            },
            "measured": {
                "file": "c",
                "format": "spam",
                "columns": {key: key for key in ("x", "y", "z", "ux", "uy", "uz")},
                "unit": "voxel",
                "displacement_unit": "voxel",
                "first_index": 1,
                "binning": 2,
                "deformed": True,
                "inverse": True,
                "transform": [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]],
                "keep_zeros": True,
                "surface": "z+",
                "sigma": 1,
                "window": 1,
                "window_fit": "affine",
                "fit_offset": False,
                "pool": False,
                "noise": "e",
                "rigid_motion": False,
                "loss": "huber",
            },
            "failure": {"strain": 0.01, "fraction": 0.02, "materials": ["a"]},
        },
        "scanned": {
            "boundary": {"held": {"face": "z-", "displacement": {"z": 0}}},
            "measured": {"scan": "g", "window": 1, "step": 1},
        },
        "drop": {
            "boundary": {"hit": {"face": "z+", "force": [0, 0, 1], "force_sigma": 1}},
            "time": {
                "step": 1,
                "steps": 1,
                "amplitude": [[0, 1]],
                "damping": {"mass": 0, "stiffness": 0},
                "fields_every": 1,
            },
        },
    },
    "search": {
        "algorithm": "ga",
        "evaluation": "reduced",
        "population": 8,
        "generations": 1,
        "seed": 0,
        "polish": True,
        "budget": True,
        "samples": 0,
    },
    "solver": {
        "method": "direct",
        "tolerance": 0.1,
        "max_iterations": 1,
        "stencil_cache": True,
        "subdomains": 1,
        "split": False,
    },
}

# What one key cannot tell, and so only the parser refuses.
ACROSS_KEYS = (
    "upside down|there is no reaction|there is no material|needs a 'mass_density'|its last row"
    "|flattens space"
    "|a field has no columns|relaxation solves no|split a model|starts at time 0|makes .* files"
    "|brighter phase|shares its surface|to be subtracted from|to be taken about|across it"
    "|only `voxfit correlate`|does not go with|not positive definite|there is no constant"
    "|cannot be tied|a direction cannot|at right angles|left-handed|a map needs a range"
)


def complaint(case):
    """The parser's, or None."""
    with pytest.raises(ValueError, match=r".") as raised:
        voxfit.check(case)
    return None if "cannot be read" in str(raised.value) else str(raised.value)


def places(node, path=()):
    yield path, node
    members = (
        node.items()
        if isinstance(node, dict)
        else enumerate(node)
        if isinstance(node, list)
        else ()
    )
    for key, member in members:
        yield from places(member, (*path, key))


def changed(path, value):
    """None removes it."""
    case = parent = json.loads(json.dumps(WHOLE))
    for key in path[:-1]:
        parent = parent[key]
    if value is None:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return case


def named_in_schema(keyword):
    return {
        frozenset(node[keyword])
        for _, node in places(SCHEMA)
        if isinstance(node, dict) and keyword in node
    }


def test_the_schema_is_one_and_takes_a_case_with_every_key():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    VALIDATOR.validate(WHOLE)
    assert complaint(WHOLE) is None


def test_the_keys_and_the_choices_are_the_parsers():
    tables, choices = set(), set()
    for path, node in places(WHOLE):
        if isinstance(node, dict) and (
            found := re.search("keys here are (.*)", complaint(changed((*path, "?"), 1)))
        ):
            tables.add(frozenset(found[1].split(", ")))
        if isinstance(node, str) and (
            found := re.search('must be "(.*)", not', complaint(changed(path, "?")) or "")
        ):
            choices.add(frozenset(found[1].split('" or "')))
    assert tables == named_in_schema("properties")
    assert choices == named_in_schema("enum")


def test_they_agree_on_every_change_of_one_value():
    values = [
        None,
        True,
        "text",
        [],
        [1, 2],
        [1, 2, 3],
        {},
        RANGE,
        -1,
        0,
        0.25,
        0.5,
        1,
        3,
        65,
        70000,
        5e6,
        2e7,
        1e16,
    ]
    disputes = []
    for path, _ in places(WHOLE):
        # The first item of a list stands for the others.
        if not path or any(isinstance(key, int) and key > 0 for key in path):
            continue
        for value in values:
            # In Python, that is a table in the place of the file.
            if path[-1] in ("file", "noise") and value == {}:
                continue
            case = changed(path, value)
            refusal = complaint(case)
            if VALIDATOR.is_valid(case) != (refusal is None) and not (
                refusal and re.search(ACROSS_KEYS, refusal)
            ):
                disputes.append((path, value, refusal))
    assert disputes == []
