"""Landmarks, meshes and streamlines that were cut short, or declare what they do not hold."""

import gzip
import json
import re
import struct
from pathlib import Path

import nibabel
import numpy as np
import openpyxl
import pytest
import SimpleITK as sitk
import vtk
from numpy.testing import assert_allclose
from vtk.util.numpy_support import numpy_to_vtk

from itk_transforms import carry, write_landmarks
from itk_transforms.files.dicom.objects import item, save
from itk_transforms.files.landmarks.read import load
from itk_transforms.workflows.carry import long_tables
from tests.files.cutting import check_cuts, cuts

POINTS = np.random.default_rng(0).uniform(20, 70, (6, 3)).round(3)
SHIFT = sitk.TranslationTransform(3, [10, 0, 0])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, vtk_in_this_process):
    monkeypatch.chdir(tmp_path)


def lines(template):
    return "".join(template.format(*point, n=n) + "\n" for n, point in enumerate(POINTS.tolist()))


TABLE = "label,l,p,s,note\n" + lines("P{n},{},{},{},seen")
TEXTS = {
    "a.csv": TABLE,
    "bare.txt": lines("{} {} {}"),
    "bigwarp.csv": lines('"P{n}","true","{0}","{1}","{2}","{0}","{1}","{2}"'),
    "bigwarp.json": json.dumps(
        dict.fromkeys(["fixedPoints", "movingPoints"], POINTS.tolist())
        | {"names": list("abcdef"), "active": [True] * 6}
    ),
    "elastix.txt": "point\n6\n" + lines("{} {} {}"),
    "outputpoints.txt": lines("Point\t{n}\t; OutputPoint = [ {} {} {} ]\t; Deformation = [ 0 ]"),
    "a.tag": "MNI Tag Point File\nVolumes = 1;\nPoints =\n" + lines('{} {} {} "P{n}"') + ";\n",
    "a.tps": "LM3=6\n" + lines("{} {} {}") + "ID=0\n",
    "a.geojson": json.dumps({"type": "LineString", "coordinates": POINTS.tolist()}),
    "a.obj": lines("v {} {} {}") + "f 1 2 3\nf 4 5 6\n",
}
MESH_WRITERS = {"vtk": "PolyData", "ply": "PLY", "stl": "STL"}
MESH_WRITERS |= {"vtp": "XMLPolyData", "vtu": "XMLUnstructuredGrid"}


def write_mesh(path):
    mesh, ending = vtk.vtkPolyData(), path.suffix[1:]
    mesh.SetPoints(vtk.vtkPoints())
    mesh.GetPoints().SetData(numpy_to_vtk(POINTS, deep=True))
    mesh.SetPolys(vtk.vtkCellArray())
    for face in [0, 1, 2], [2, 3, 4, 5], [1, 2, 5]:
        mesh.GetPolys().InsertNextCell(len(face), face)
    writer = getattr(vtk, f"vtk{MESH_WRITERS[ending]}Writer")(file_name=str(path))
    writer.SetInputData(vtk.vtkAppendFilter()(mesh) if ending == "vtu" else mesh)
    if ending in ("vtk", "ply", "stl"):
        writer.SetFileType(2 if "binary" in path.name else 1)
    if "old" in path.name:
        writer.SetFileVersion(42)
    writer.Write()


def valid(name):
    path = Path(name)
    if name in TEXTS:
        path.write_text(TEXTS[name])
    elif path.suffix in (".json", ".fcsv"):
        write_landmarks(path, POINTS)
    elif path.suffix == ".gz":
        path.write_bytes(gzip.compress(TABLE.encode()))
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in ["l", "p", "s"], *POINTS.tolist():
            book.active.append(row)
        book.save(path)
    elif path.suffix == ".dcm":
        points = [item(FiducialIdentifier="P", ShapeType="POINT", ContourData=[*p]) for p in POINTS]
        uids = {"SOPClassUID": "1.2.840.10008.5.1.4.1.1.66.2", "SOPInstanceUID": "1.2.3"}
        save(item(**uids, FiducialSetSequence=[item(FiducialSequence=points)]), path)
    elif path.suffix == ".gii":
        surface = nibabel.gifti.GiftiDataArray(POINTS.astype("f4"), "pointset")
        nibabel.GiftiImage(darrays=[surface]).to_filename(path)
    elif path.suffix in (".tck", ".trk"):
        streamlines = nibabel.streamlines.Tractogram(np.split(POINTS, 3), affine_to_rasmm=np.eye(4))
        nibabel.streamlines.save(streamlines, name)
    else:
        write_mesh(path)
    return path


def carried(path):
    output = path.with_name("new." + path.name)
    is_ras = path.suffix in (".gii", ".tck", ".trk")
    carry(path, SHIFT, output, to="moving", space=None if is_ras else "lps")
    return output.read_bytes()


def coordinates(path):
    return [listing.values for listing in load(path)]


@pytest.mark.parametrize(
    "name", ["a.mrk.json", "bigwarp.json", "a.tag", "a.xlsx", "a.csv.gz", "a.dcm"]
)
def test_cut_landmarks_are_refused(name):
    path = valid(name)
    check_cuts(path, lambda: coordinates(path))


@pytest.mark.parametrize(
    "name",
    [
        *("a.mrk.json", "a.geojson", "a.csv.gz", "a.gii", "a.tck", "a.trk", "a.vtp", "a.vtu"),
        *("binary.ply", "binary.stl", "text.stl"),
    ],
)
def test_cut_geometry_is_refused(name):
    path = valid(name)
    # A text STL may lose its last line break, or the name after endsolid.
    check_cuts(path, lambda: re.sub(rb"endsolid.*\n?", b"", carried(path)), count=24)


def accepted_cuts(path, read):
    """The text that is left by each cut which is not refused, and what it gives."""
    whole = path.read_bytes()
    for length in cuts(len(whole)):
        path.write_bytes(whole[:length])
        try:
            result = read(path)
        except ValueError as error:
            assert "\n" not in str(error)
        else:
            yield whole[:length], whole[length:], result


@pytest.mark.parametrize(
    "name",
    ["a.csv", "bare.txt", "a.fcsv", "bigwarp.csv", "outputpoints.txt", "a.tps", "elastix.txt"],
)
def test_cut_lines_of_text_give_their_first_points(name):
    """These mark no end. Only the number in which they were cut can be wrong."""
    for kept, lost, sides in accepted_cuts(valid(name), coordinates):
        if name == "bigwarp.csv" and b"\n" not in kept:
            continue  # Four of its first six numbers make a pair in 2D.
        found = np.ravel(sides[0])
        found = found[~np.isnan(found)]  # A label alone is a point that was not placed.
        in_number = re.fullmatch(rb"[\d.]{2}", kept[-1:] + lost[:1])
        sure = len(found) - bool(in_number)
        assert found[:sure].tolist() == POINTS.ravel()[:sure].tolist()
        if name in ("a.tps", "elastix.txt"):  # which count their points
            assert len(found) == POINTS.size


@pytest.mark.parametrize(
    "name", ["text.vtk", "binary.vtk", "old.text.vtk", "old.binary.vtk", "text.ply"]
)
def test_a_mesh_without_an_end_mark_is_refused_if_cut_within_a_list(name):
    path = valid(name)
    whole = carried(path)
    for _, lost, result in accepted_cuts(path, carried):
        assert result.strip() == whole.strip() or re.match(rb"\d*\s*POLYGONS", lost)


def test_an_obj_is_refused_if_cut_within_a_vertex_or_a_triangle():
    for kept, _, _ in accepted_cuts(valid("a.obj"), carried):
        last = kept.splitlines()[-1]
        assert len(last.split()) == 4 or last.strip() == b"v"


def test_a_long_table_that_was_cut_among_its_coordinates(monkeypatch):
    monkeypatch.setattr(long_tables, "_LONG", 0)
    monkeypatch.setattr(long_tables, "_HEAD", 50)
    Path("a.csv").write_text("l,p,s\n" + "1,2,3\n" * 50 + "4,5")
    with pytest.raises(ValueError, match="line 52: expected a coordinate"):
        carry("a.csv", SHIFT, "b.csv")


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("binary.vtk", b"POINTS 6", b"POINTS 60000000000", "too short"),
        ("text.vtk", b"POLYGONS 4 10", b"POLYGONS 4 10000000000", "too short"),
        ("old.text.vtk", b"\n4 2 3", b"\n400000000 2 3", "not as many as it says"),
        ("old.text.vtk", b"\n4 2 3", b"\n4 2 30000", "not among its points"),
        ("a.vtp", b'NumberOfPoints="6"', b'NumberOfPoints="60000000000"', "too short"),
        ("a.vtp", b'Components="3"', b"Components='99999999999?'", "too short"),
        ("a.vtu", b"_AQAAAACA", b"_/////wCA", "too short"),
        ("binary.vtk", b"Version 5.1", b"Version 99999999999999", "no VTK header"),
        ("binary.ply", b"face 3", b"face 30000000000", "ends before"),
        ("a.obj", b"51.848", b"1e308", "too large for a coordinate"),
        ("a.gii", b'Dimensionality="2"', b'Dimensionality="20000000000"', "more dimensions"),
        ("a.mrk.json", b'"id": "1"', b'"orientation": [NaN]', "finite numbers as orientation"),
        ("old.text.vtk", b"POLYGONS 3", b"POLYGONS ?", "two counts"),
        ("text.ply", b"face 3", b"face 4", "ends before"),
        ("a.trk", struct.pack("<3i", 3, 2, 1000), struct.pack("<3i", 2, 2, 1000), "announces 2"),
        ("a.trk", struct.pack("<2i", 1000, 2), struct.pack("<2i", 1000, 2**30), "ends before"),
        ("a.trk", struct.pack("<2i", 2, 1000), struct.pack("<2i", 1, 1000), "lacks vox_to_ras"),
    ],
)
def test_a_false_declaration_is_refused(name, old, new, cause):
    path = valid(name)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(ValueError, match=cause):
        carried(path)


@pytest.mark.parametrize("mode", ["raw", "base64", "inline"])
@pytest.mark.parametrize(("order", "bits"), [(0, 64), (1, 32)])
def test_every_layout_of_compressed_xml_is_carried(mode, order, bits):
    reader = vtk.vtkXMLPolyDataReader(file_name=str(valid("a.vtp")))
    writer = vtk.vtkXMLPolyDataWriter(file_name="b.vtp", byte_order=order, header_type=bits)
    writer.SetInputConnection(reader.GetOutputPort())
    writer.SetEncodeAppendedData(mode == "base64")
    if mode == "inline":
        writer.SetDataModeToBinary()
    writer.Write()
    assert carried(Path("b.vtp")) == carried(Path("a.vtp"))


def test_a_cell_with_fewer_corners_than_its_type_is_refused():
    header = "# vtk DataFile Version 3.0\n\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 6 float\n"
    Path("a.vtk").write_text(header + lines("{} {} {}") + "CELLS 1 4\n3 0 1 2\nCELL_TYPES 1\n12\n")
    with pytest.raises(ValueError, match="does not have 8 corners"):
        carried(Path("a.vtk"))


def test_a_vtk_of_the_wrong_byte_order_is_named():
    header = b"# vtk DataFile Version 1.0\n\nBINARY\nDATASET POLYDATA\nPOINTS 6 double\n"
    faces = b"POLYGONS 1 4\n" + struct.pack("<4i", 3, 0, 1, 2)
    Path("a.vtk").write_bytes(header + POINTS.astype("<f8").tobytes() + faces)
    with pytest.raises(ValueError, match="little-endian"):
        carried(Path("a.vtk"))


@pytest.mark.parametrize(("datatype", "dtype"), [("Float32LE", "<f4"), ("Float64BE", ">f8")])
def test_a_tck_keeps_its_header_to_the_byte(datatype, dtype):
    header = "mrtrix tracks\nroi: seed a.mif\nroi: mask C:/b.mif\n"
    header = f"{header}datatype: {datatype}\ncount: 1\nfile: . 128\nEND\n".encode().ljust(
        128, b"\0"
    )
    rows = np.vstack([POINTS, [np.nan] * 3, [np.inf] * 3])
    Path("a.tck").write_bytes(header + rows.astype(dtype).tobytes())
    result = carried(Path("a.tck"))
    assert result[:128] == header
    assert_allclose(np.frombuffer(result[128:], dtype).reshape(-1, 3), rows - [10, 0, 0], 1e-6)
