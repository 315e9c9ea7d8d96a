"""The block as the bytes of each format, written by hand so that any field can lie."""

import io
import struct
import zlib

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
