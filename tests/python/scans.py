"""The block as the bytes of each format, written by hand so that any field can lie."""

import io
import itertools
import struct
import zlib

import numpy as np
from PIL import Image
from support import block

VOXELS = block().tobytes()


def mha(data=VOXELS, **changes):
    fields = {
        "NDims": 3,
        "DimSize": "10 8 12",
        "ElementSpacing": "1 1 1",
        "ElementType": "MET_UCHAR",
        **changes,
    }
    fields.setdefault("ElementDataFile", "LOCAL")
    return "".join(f"{key} = {value}\n" for key, value in fields.items()).encode() + data


def nrrd(data=VOXELS, **changes):
    fields = {
        "type": "uchar",
        "dimension": 3,
        "sizes": "10 8 12",
        "spacings": "1 1 1",
        "encoding": "raw",
        **changes,
    }
    return (
        "NRRD0004\n" + "".join(f"{key}: {value}\n" for key, value in fields.items()) + "\n"
    ).encode() + data


def nifti(size=(10, 8, 12), kind=(2, 8), offset=352, pixdim=1, dimensions=3):
    header = bytearray(352)
    struct.pack_into("<i", header, 0, 348)
    struct.pack_into("<8h", header, 40, dimensions, *size, 1, 1, 1, 1)
    struct.pack_into("<2h", header, 70, *kind)
    struct.pack_into("<9f", header, 76, 1, *[pixdim] * 7, offset)
    header[344:348] = b"n+1\0"
    return bytes(header) + VOXELS


def mrc(size=(10, 8, 12), mode=0, extra=0):
    header = bytearray(1024)
    struct.pack_into("<10i6f3i", header, 0, *size, mode, 0, 0, 0, *size, *size, 90, 90, 90, 1, 2, 3)
    struct.pack_into("<i", header, 92, extra)
    header[208:216] = b"MAP DA\0\0"
    return bytes(header) + VOXELS


def picture(kind, pages=1, **options):
    slices = [Image.fromarray(own) for own in block()[:pages]]
    stream = io.BytesIO()
    slices[0].save(
        stream,
        kind,
        **({"save_all": True, "append_images": slices[1:]} if pages > 1 else {}),
        **options,
    )
    return stream.getvalue()


def patched(data, at, layout, *values):
    return data[:at] + struct.pack(layout, *values) + data[at + struct.calcsize(layout) :]


def run_bitmap():
    """The block's first slice, with a run for each pixel."""
    rows = [b"".join(bytes([1, value]) for value in row) + bytes(2) for row in block()[0][::-1]]
    return patched(picture("bmp")[: 54 + 1024], 30, "<I", 1) + b"".join(rows) + b"\0\1"


def png_of(width, height):
    data = patched(picture("png"), 16, ">2I", width, height)
    return patched(data, 29, ">I", zlib.crc32(data[12:29]))


def tiff_of(width, height):
    return patched(patched(picture("tiff"), 18, "<I", width), 30, "<I", height)


def dicom(rows=8, columns=10, frames=b"12", data=VOXELS):
    def element(group, number, kind, value):
        size = struct.pack("<xxI", len(value)) if kind == "OB" else struct.pack("<H", len(value))
        return struct.pack("<2H", group, number) + kind.encode() + size + value

    meta = element(2, 2, "UI", b"1.2.840.10008.5.1.4.1.1.7.2\0") + element(
        2, 0x10, "UI", b"1.2.840.10008.1.2.1\0"
    )
    numbers = {2: 1, 0x10: rows, 0x11: columns, 0x100: 8, 0x101: 8, 0x102: 7, 0x103: 0}
    parts = {
        key: element(0x28, key, "US", struct.pack("<H", value)) for key, value in numbers.items()
    }
    parts |= {4: element(0x28, 4, "CS", b"MONOCHROME2 "), 8: element(0x28, 8, "IS", frames)}
    head = bytes(128) + b"DICM" + element(2, 0, "UL", struct.pack("<I", len(meta))) + meta
    head += element(0x20, 0x32, "DS", b"0\\0\\0 ") + element(0x20, 0x37, "DS", b"1\\0\\0\\0\\1\\0 ")
    return head + b"".join(parts[key] for key in sorted(parts)) + element(0x7FE0, 0x10, "OB", data)


def vax(value, layout="f"):
    """IEEE's number that is four times as large, with its 16-bit words in reverse order."""
    return np.frombuffer(struct.pack(f"<{layout}", 4 * value), "<u2")[::-1].tobytes()


SCANCO_LOG = """!
Mu_Scaling                                       8192
Calib. default unit type      2 (Density)
Density: unit                 mg HA/ccm
Density: slope                         1.60000000e+03
Density: intercept                    -4.00000000e+02
HU: mu water                                  0.25000
Parameter units               [1/cm]
"""


def aim(data=VOXELS, kind=0x10001, size=(10, 8, 12), position=(0, 0, 0), log="", wide=False):
    """With voxels of 0.05 mm. A wide one is of version 030."""
    if wide:
        fields = struct.pack("<12xI6q120x3q16x", kind, *position, *size, *[50000] * 3)
        head = b"AIMDATA_V030   \0" + struct.pack("<5q", 40, len(fields), len(log), len(data), 0)
    else:
        fields = struct.pack("<20xI6i60x", kind, *position, *size) + 3 * vax(0.05) + bytes(20)
        head = struct.pack("<5i", 20, len(fields), len(log), len(data), 0)
    return head + fields + log.encode() + data


def runs(voxels, binary=False):
    """An AIM file's section for these values, and its pixel type."""
    values = voxels.ravel().tolist()
    found = [(value, len(list(own))) for value, own in itertools.groupby(values)]
    if binary:
        packed = [found[0][0], found[1][0]]
        for _, count in found:
            packed += [255] * ((count - 1) // 254) + [(count - 1) % 254 + 1]
    else:
        packed = [
            byte
            for value, count in found
            for first in range(0, count, 255)
            for byte in (value, min(count - first, 255))
        ]
    return struct.pack("<i", len(packed) + 4) + bytes(packed), 0x150001 if binary else 0x80002


def bit_cubes(voxels):
    """Likewise, for 0 and one other value, and an even size."""
    cubes = sum(
        (voxels[k // 4 :: 2, k // 2 % 2 :: 2, k % 2 :: 2] > 0).astype("u1") << k for k in range(8)
    )
    return cubes.tobytes() + bytes([voxels.max()]), 0x60001


def isq(voxels=None, size=None):
    """With voxels of 0.05 mm, and the calibration of SCANCO_LOG."""
    voxels = block() if voxels is None else voxels
    size = size or voxels.shape[::-1]
    head = bytearray(5 * 512)
    struct.pack_into("<16si", head, 0, b"CTDATA-HEADER_V1", 3)
    struct.pack_into("<6i", head, 44, *size, *np.multiply(size, 50))
    struct.pack_into("<i", head, 88, 8192)
    struct.pack_into("<i8x16s", head, 508, 4, b"MultiHeader     ")
    struct.pack_into("<8x16si", head, 1024, b"Calibration     ", 2)
    struct.pack_into("8s8s8x8s", head, 1536 + 664, vax(1600, "d"), vax(-400, "d"), vax(0.25, "d"))
    return bytes(head) + voxels.astype("<i2").tobytes() + bytes(-2 * voxels.size % 512)
