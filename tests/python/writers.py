"""Scans as other programs' own libraries write them. Arrays are indexed [z, y, x]."""

import gzip
import zlib

import mrcfile
import nibabel
import numpy as np
import pydicom
import tifffile
from PIL import Image
from scans import aim, isq, mha, nrrd, runs


def write_nifti(file, voxels, affine=None, kind=nibabel.Nifti1Image):
    """`affine` is in LPS."""
    ras = np.diag([-1, -1, 1, 1]) @ (np.eye(4) if affine is None else affine)
    nibabel.save(kind(voxels.T, ras), file)


def write_slices(folder, voxels, name="{:04}.tif", first=0, palette=None):
    folder.mkdir(exist_ok=True)
    for z, own in enumerate(voxels):
        picture = Image.fromarray(own)
        if palette is not None:
            picture.putpalette(palette)
        picture.save(folder / name.format(first + z))


def write_dicom(folder, voxels, step=1, syntax=None, **tags):
    """Of 16 bits, in voxels of 1 mm. A negative step puts the first file on top."""
    folder.mkdir()
    for z, own in enumerate(voxels):
        data = pydicom.Dataset()
        data.update(
            {
                "SOPClassUID": pydicom.uid.CTImageStorage,
                "SOPInstanceUID": f"1.2.3.{z + 1}",
                "SeriesInstanceUID": "1.2.4",
                "InstanceNumber": z + 1,
                "ImagePositionPatient": [0, 0, round(z * step, 2)],
                "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
                "PixelSpacing": [1, 1],
                "Rows": own.shape[0],
                "Columns": own.shape[1],
                "SamplesPerPixel": 1,
                "PhotometricInterpretation": "MONOCHROME2",
                "BitsAllocated": 16,
                "BitsStored": 16,
                "HighBit": 15,
                "PixelRepresentation": 1,
                "PixelData": own.astype("<i2").tobytes(),
                **tags,
            }
        )
        data.file_meta = pydicom.dataset.FileMetaDataset()
        data.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
        data.is_little_endian, data.is_implicit_VR = True, False
        if syntax:
            data.compress(syntax)
        data.save_as(folder / f"{z:04}.dcm", write_like_original=False)


def sizes(voxels):
    return " ".join(map(str, voxels.shape[::-1]))


def tiff(**options):
    return lambda file, voxels: tifffile.imwrite(file, voxels, **options)


def packed(make):
    return lambda file, voxels: file.write_bytes(make(voxels))


def slices(name):
    return lambda folder, voxels: write_slices(folder, voxels, name)


# By the name of its file or folder, each way to store values from 0 to 127.
WRITERS = {
    "plain.mha": packed(lambda own: mha(own.tobytes(), DimSize=sizes(own))),
    "packed.mha": packed(
        lambda own: mha(zlib.compress(own.tobytes()), DimSize=sizes(own), CompressedData=True)
    ),
    "big-endian.nrrd": packed(
        lambda own: nrrd(own.astype(">f4").tobytes(), sizes=sizes(own), type="float", endian="big")
    ),
    "packed.nrrd": packed(
        lambda own: nrrd(gzip.compress(own.tobytes()), sizes=sizes(own), encoding="gzip")
    ),
    "text.nrrd": packed(
        lambda own: nrrd(" ".join(map(str, own.flat)).encode(), sizes=sizes(own), encoding="ascii")
    ),
    "one.nii.gz": write_nifti,
    "two.nii": lambda file, own: write_nifti(file, own, kind=nibabel.Nifti2Image),
    "short.mrc": lambda file, own: mrcfile.write(file, own.astype("i2"), voxel_size=1),
    "half.mrc": lambda file, own: mrcfile.write(file, own.astype("f2"), voxel_size=1),
    "plain.aim": packed(lambda own: aim(own.tobytes(), size=own.shape[::-1])),
    "WIDE.AIM;1": packed(lambda own: aim(own.tobytes(), size=own.shape[::-1], wide=True)),
    "runs.aim": packed(lambda own: aim(*runs(own), size=own.shape[::-1])),
    "scan.isq": packed(isq),
    "plain.tif": tiff(),
    "strips.tif": tiff(compression="zlib", rowsperstrip=3, predictor=True),
    "tiles.tif": tiff(compression="zlib", tile=(16, 16)),
    "imagej.tif": tiff(imagej=True),
    "truncated.tif": tiff(truncate=True),
    "truncated-imagej.tif": tiff(imagej=True, truncate=True),
    "volume.tif": tiff(volumetric=True),
    "tiled-volume.tif": tiff(volumetric=True, tile=(16, 16, 16), compression="zlib"),
    "white.tif": tiff(photometric="miniswhite"),
    "stack.ome.tif": tiff(metadata={"axes": "ZYX"}),
    "big.btf": tiff(bigtiff=True, byteorder=">"),
    "half.tif": lambda file, own: tifffile.imwrite(file, own.astype("f2")),
    "tiffs": slices("{:04}.tif"),
    "pngs": slices("s{}.png"),
    "bitmaps": slices("s{:03}.BMP"),
    "dicom": write_dicom,
    "dicom-runs": lambda folder, own: write_dicom(folder, own, syntax=pydicom.uid.RLELossless),
}
