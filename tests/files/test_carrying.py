"""Each kind of file goes where the transform says, comes back, and changes in nothing else."""

import csv
import json
from itertools import product
from pathlib import Path

import nibabel
import numpy as np
import openpyxl
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

from itk_transforms import carry, fit, read_landmarks, write_landmarks
from itk_transforms.workflows.carry import long_tables, many_points

FLIP = np.array([-1, -1, 1])
RNG = np.random.default_rng(0)
POINTS = RNG.uniform(20, 70, (4, 3)).round(2)


def bent(dimension):
    points = np.random.default_rng(1).uniform(0, 100, (40, dimension))
    return fit(points, 1.05 * points + 3 * np.sin(np.roll(points, 1, axis=1) / 20) + 4)


WARP, FLAT_WARP = bent(3), bent(2)
PICTURES = {"source": sitk.Image([200, 200], 1), "reference": sitk.Image([500, 500], 1)}
PICTURES["source"].SetSpacing([0.5, 0.5])
PICTURES["reference"].SetSpacing([0.25, 0.25])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def there_and_back(name, warp=WARP, source=None, reference=None, **options):
    carry(name, warp, f"there.{name}", to="moving", source=source, reference=reference, **options)
    carry(f"there.{name}", warp, f"back.{name}", source=reference, reference=source, **options)
    return Path(f"there.{name}"), Path(f"back.{name}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (";", ","), ("\t", ".")])
def test_a_table_changes_in_no_other_byte(encoding, delimiter, mark):
    def table(points):
        notes = '"a, b; ""c""\r\nd"', " Zoë ", "=1+1", '""'
        rows = [["Study 3"], ["id", "S", "note", "R", "A"], ["0", "", "not placed", "", ""]]
        for note, point in zip(notes, points, strict=True):
            r, a, s = (f"{x:.6f}".replace(".", mark) for x in point)
            rows.append(["007", s, note, r, f'"{a}"'])
        return "".join(delimiter.join(row) + "\r\n" for row in rows).encode(encoding)

    Path("a.csv").write_bytes(table(POINTS * FLIP))
    there, back = there_and_back("a.csv")
    assert there.read_bytes() == table(WARP(POINTS) * FLIP)
    assert_allclose(read_landmarks(back).points[1:], POINTS, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "options", "offset"),
    [
        ("n,row,col\n1,{1},{0}\n", {"columns": ["col", "row"], "space": "index"}, 0),
        ("index,axis-0,axis-1\n0,{1},{0}\n", {}, 0),
        ("Name,Centroid X px,Centroid Y px\n1,{0},{1}\n", {}, 0.5),
    ],
)
def test_pixels_come_back_as_the_other_images_pixels(text, options, offset):
    Path("a.csv").write_text(text.format(*(POINTS[0, :2] / 0.5 + offset)))
    there, _ = there_and_back("a.csv", FLAT_WARP, **PICTURES, **options)
    expected = text.format(*(FLAT_WARP(POINTS[0, :2]) / 0.25 + offset)).splitlines()
    assert there.read_text().splitlines()[0] == expected[0]
    assert_allclose(
        np.loadtxt(there, delimiter=",", skiprows=1), np.loadtxt(expected[1:], delimiter=",")
    )


def test_bare_pixels_of_a_plain_picture_arrive_as_pixels():
    Path("a.csv").write_text("x,y\n30,40\n")
    images = PICTURES | {"source": sitk.Image([99, 99], 1)}
    there, _ = there_and_back("a.csv", FLAT_WARP, **images, space="index")
    carry("a.csv", FLAT_WARP, "b.csv", to="moving", **images)
    assert Path("b.csv").read_text() == there.read_text()


@pytest.mark.parametrize("to", ["fixed", "moving"])
def test_points_beyond_a_field_are_pointed_out(to):
    field = sitk.DisplacementFieldTransform(sitk.Image([9] * 3, sitk.sitkVectorFloat64))
    write_landmarks("a.csv", POINTS)
    with pytest.warns(UserWarning, match="beyond the transform's grid"):
        carry("a.csv", field, "b.csv", to=to)


def test_a_workbook_keeps_its_formulas_styles_and_other_sheets():
    book = openpyxl.Workbook()
    book.active.append(["id", "l", "p", "s", "twice"])
    book.active.append(["007", *POINTS[0], "=2*B2"])
    book.active["B2"].number_format = "0.0"
    book.create_sheet("notes").append(["by Zoë"])
    book.save("a.xlsx")
    book = openpyxl.load_workbook(there_and_back("a.xlsx")[0])
    name, *point, formula = list(book.active.values)[1]
    assert (name, formula, book.active["B2"].number_format) == ("007", "=2*B2", "0.0")
    assert book["notes"]["A1"].value == "by Zoë"
    assert_allclose(point, WARP(POINTS[0]))
    with pytest.warns(UserWarning, match="sheets notes"):
        carry("a.xlsx", WARP, "a.csv", to="moving")
    assert_allclose(read_landmarks("a.csv").points, WARP(POINTS[:1]))


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (";", ",")])
def test_a_long_table_is_streamed_to_the_same_result(monkeypatch, delimiter, mark):
    with Path("a.csv").open("w", newline="") as file:
        rows = [["A title"], ["id", "l", "p", "note", "s"]]
        for n, point in enumerate(RNG.uniform(20, 70, (300, 3))):
            x, y, z = (f"{x:.2f}".replace(".", mark) if n != 250 else "" for x in point)
            rows.append([f"{n:04}", x, y, ["1e3", 'a, "b";\nc', "", "NA"][n % 4], z])
        csv.writer(file, delimiter=delimiter).writerows([*rows, []])
    carry("a.csv", WARP, "short.csv")
    monkeypatch.setattr(long_tables, "_LONG", 0)
    monkeypatch.setattr(long_tables, "_HEAD", 500)
    carry("a.csv", WARP, "long.csv")
    assert_allclose(
        read_landmarks("long.csv").points, read_landmarks("short.csv").points, atol=1e-5
    )
    texts = []
    for name in "a.csv", "long.csv":
        with Path(name).open(newline="") as file:
            texts.append([row[::3] for row in csv.reader(file, delimiter=delimiter)])
    assert texts[0][:-1] == texts[1]
    Path("a.csv").write_bytes(
        Path("a.csv").read_bytes() + b"1,#REF!,2,,3\r\n".replace(b",", delimiter.encode())
    )
    with pytest.raises(ValueError, match="#REF!"):
        carry("a.csv", WARP, "long.csv")


@pytest.mark.parametrize("transform", [WARP, WARP.inverted(), FLAT_WARP.inverted()])
def test_many_points_keep_to_their_tolerance(monkeypatch, transform):
    monkeypatch.setattr(many_points, "_MANY", 0)
    points = RNG.uniform(20, 80, (20000, transform.dimension))
    error = np.linalg.norm(
        many_points.map_many(transform, points, 0.03) - transform(points), axis=1
    )
    assert 1e-6 < error.max() < 0.045
    if transform.dimension == 3:
        matrices = (
            many_points.normal_matrices(transform, points, 0.03),
            np.linalg.inv(transform.jacobian(points)).mT,
        )
        ours, exact = (m / np.linalg.norm(m, axis=(1, 2), keepdims=True) for m in matrices)
        assert_allclose(ours, exact, atol=0.005)


def test_an_fcsv_keeps_its_space_and_fields():
    header = "# Markups fiducial file version = 4.6\n# CoordinateSystem = 0\n"
    row = 'n0,{:.6f},{:.6f},{:.6f},0,0,0,1,1,0,1,AC,"deep, left",vol\n'
    Path("a.fcsv").write_text(header + row.format(*POINTS[0] * FLIP))
    assert there_and_back("a.fcsv")[0].read_text() == header + row.format(*WARP(POINTS[0]) * FLIP)


def test_outlines_follow_the_warp_with_their_holes_and_properties():
    def square(low, high):
        return [[low, low], [high, low], [high, high], [low, high], [low, low]]

    properties = {"name": "Zoë", "coordinates": [1, 2], "measurements": {"area": 1.5}}
    polygon = {"type": "Polygon", "coordinates": [square(20, 180), square(90, 110)]}
    dots = {"type": "MultiPoint", "coordinates": [[30, 30, 7], [150, 150, 8]]}
    features = [
        {"type": "Feature", "geometry": polygon, "properties": properties, "bbox": [0, 0, 1, 1]},
        {"type": "Feature", "geometry": None, "nucleusGeometry": dots},
    ]
    Path("a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    there, back = there_and_back("a.geojson", FLAT_WARP, **PICTURES)
    region, cell = json.loads(there.read_text())["features"]

    def truth(pixels):
        return FLAT_WARP((np.array(pixels) - 0.5) * 0.5) / 0.25 + 0.5

    assert region["properties"] == properties
    assert_allclose(
        cell["nucleusGeometry"]["coordinates"], np.c_[truth([[30, 30], [150, 150]]), [7, 8]]
    )
    for old, new in zip(polygon["coordinates"], region["geometry"]["coordinates"], strict=True):
        assert new[0] == new[-1]
        edges = np.linspace(new[:-1], new[1:], 500).reshape(-1, 2)
        wanted = truth(np.linspace(old[:-1], old[1:], 200).reshape(-1, 2))
        assert KDTree(edges).query(wanted)[0].max() < 0.05
    outer = np.array(region["geometry"]["coordinates"][0])
    assert region["bbox"] == [*outer.min(axis=0), *outer.max(axis=0)]
    returned = np.array(json.loads(back.read_text())["features"][0]["geometry"]["coordinates"][0])
    assert_allclose(abs(returned - 100).max(axis=1), 80, atol=0.05)


def markups_node(slicer, scene, kind, path):
    node = getattr(slicer, f"vtkMRMLMarkups{kind}Node")()
    store = getattr(slicer, f"vtkMRMLMarkups{kind * (kind in ('Plane', 'ROI'))}JsonStorageNode")()
    scene.AddNode(node)
    scene.AddNode(store)
    store.SetFileName(str(Path(path).resolve()))
    return node, store


def assert_alike(first, second):
    if isinstance(first, dict):
        assert list(first) == list(second)
        first, second = list(first.values()), list(second.values())
    if isinstance(first, list):
        for pair in zip(first, second, strict=True):
            assert_alike(*pair)
    else:
        assert first == (pytest.approx(second, abs=1e-3) if isinstance(first, float) else second)


@pytest.mark.parametrize("system", ["LPS", "RAS"])
@pytest.mark.parametrize(
    ("kind", "count"),
    [
        ("Fiducial", 4),
        ("Line", 2),
        ("Angle", 3),
        ("Curve", 4),
        ("ClosedCurve", 4),
        ("Plane", 0),
        ("ROI", 0),
    ],
)
def test_markups_as_slicer_writes_and_reads_them(kind, count, system):
    slicer, vtk = pytest.importorskip("slicer"), pytest.importorskip("vtk")
    scene = slicer.vtkMRMLScene()
    node, store = markups_node(slicer, scene, kind, "a.mrk.json")
    for point in POINTS[:count]:
        node.SetNthControlPointDescription(node.AddControlPoint(*point * FLIP), "deep")
    turn = vtk.vtkTransform()
    if not count:
        node.SetCenter(*POINTS[0] * FLIP)
        node.SetSize(*[10, 20, 30][: 2 + (kind == "ROI")])
        turn.RotateWXYZ(20, 1, 2, 3)
        node.ApplyTransform(turn)
    store.SetCoordinateSystem(getattr(store, f"CoordinateSystem{system}"))
    assert store.WriteData(node)
    assert_alike(
        *(json.loads(p.read_text()) for p in (Path("a.mrk.json"), there_and_back("a.mrk.json")[1]))
    )

    if (kind, system) == ("ROI", "RAS"):
        return  # Slicer 5.12 reads the orientation of even its own file as LPS.

    similarity = sitk.Similarity3DTransform(1.5, [0, 0.6, 0.8], 0.5, [3, -4, 5])
    carry("a.mrk.json", similarity, "b.mrk.json", to="moving")
    moved, store = markups_node(slicer, scene, kind, "b.mrk.json")
    assert store.ReadData(moved)

    def corners(node):
        points = vtk.vtkPoints()
        if kind == "ROI":
            box = np.array(list(product([-0.5, 0.5], repeat=3))) * node.GetSize()
            return [node.GetObjectToWorldMatrix().MultiplyPoint([*p, 1])[:3] for p in box] * FLIP
        (node.GetControlPointPositionsWorld if count else node.GetPlaneCornerPointsWorld)(points)
        return np.array(points.GetData()) * FLIP

    expected = [similarity.TransformPoint(point) for point in corners(node).tolist()]
    assert_allclose(corners(moved), expected, atol=1e-3)


def test_measurements_are_brought_up_to_date():
    def markup(kind, count, name, value):
        points = [{"position": point} for point in [[4, 0, 0], [0, 0, 0], [4, 4, 0]][:count]]
        measurements = [{"name": name, "value": value, "units": "as they were"}]
        return {"type": kind, "controlPoints": points, "measurements": measurements}

    given = [("Line", 2, "length", 4), ("Angle", 3, "angle", 45), ("ClosedCurve", 3, "area", 0.08)]
    Path("a.json").write_text(json.dumps({"markups": [markup(*entry) for entry in given]}))
    markups = json.loads(there_and_back("a.json", sitk.ScaleTransform(3, [2, 1, 1]))[0].read_text())
    values = [markup["measurements"][0]["value"] for markup in markups["markups"]]
    assert_allclose(values, [8, np.degrees(np.arctan(0.5)), 0.16])


def sphere(vtk):
    source = vtk.vtkSphereSource()
    source.SetCenter(50, 45, 40)
    source.SetRadius(25)
    source.SetPhiResolution(40)
    source.SetThetaResolution(80)
    source.Update()
    return source.GetOutput()


MESHES = [("vtk", "PolyData"), ("ply", "PLY"), ("stl", "STL")]


@pytest.mark.parametrize(
    ("ending", "name", "binary"),
    [
        *((*mesh, binary) for mesh in MESHES for binary in (True, False)),
        ("obj", "OBJ", False),
        ("vtp", "XMLPolyData", False),
        ("vtu", "XMLUnstructuredGrid", False),
    ],
)
@pytest.mark.usefixtures("vtk_in_this_process")
def test_meshes_as_vtk_reads_them(ending, name, binary):
    vtk = pytest.importorskip("vtk")
    from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

    def read(path):
        reader = getattr(vtk, f"vtk{name}Reader")(file_name=str(path))
        reader.Update()
        return reader.GetOutput(), vtk_to_numpy(reader.GetOutput().GetPoints().GetData())

    mesh = sphere(vtk)
    thickness = numpy_to_vtk(np.arange(mesh.GetNumberOfPoints()) / 4)
    thickness.SetName("thickness")
    mesh.GetPointData().AddArray(thickness)
    writer = getattr(vtk, f"vtk{name}Writer")(file_name=f"a.{ending}")
    writer.SetInputData(vtk.vtkAppendFilter()(mesh) if ending == "vtu" else mesh)
    if (ending, name) in MESHES:
        writer.SetFileType(1 + binary)
    writer.Write()
    with pytest.raises(ValueError, match="lps or ras"):
        carry(f"a.{ending}", WARP, f"b.{ending}")
    there, back = there_and_back(f"a.{ending}", space="ras")
    (_, old), (moved, new) = read(f"a.{ending}"), read(there)
    assert_allclose(new, WARP(old * FLIP) * FLIP, atol=1e-3)
    assert_allclose(read(back)[1], old, atol=1e-3)
    assert moved.GetNumberOfCells() == mesh.GetNumberOfCells()
    if ending.startswith("vt"):
        assert_array_equal(moved.GetPointData().GetArray("thickness"), thickness)
    if ending != "stl":
        radial = (old - [50, 45, 40]) * FLIP
        wanted = np.linalg.solve(WARP.jacobian(old * FLIP).mT, radial[..., None])[..., 0] * FLIP
        wanted /= np.linalg.norm(wanted, axis=1, keepdims=True)
        assert_allclose(vtk_to_numpy(moved.GetPointData().GetNormals()), wanted, atol=1e-3)
    Path(f"cut.{ending}").write_bytes(there.read_bytes()[: 30 if ending == "obj" else 150])
    with pytest.raises(ValueError, match=f"cut.{ending}"):
        carry(f"cut.{ending}", WARP, f"b.{ending}", space="ras")
    assert not Path(f"b.{ending}").exists()


def test_an_obj_keeps_its_groups_colours_and_shared_normals():
    text = (
        "v {} 0.5 0 1\r\nv 0 2 0\r\nv 0 0 0\r\nvn {}\r\n# 5% SPACE=RAS\r\ng jaw\r\nf 1//1 2//1 3//1"
    )
    Path("a.obj").write_bytes(text.format("3 0 1", "0.6 0 0.8").encode())
    there, _ = there_and_back("a.obj", sitk.ScaleTransform(3, [9, 1, 16]))
    assert there.read_bytes() == text.format("27 0 16", "0.8 0 0.6").encode()


def test_a_ply_says_its_space_and_keeps_unknown_properties():
    def ply(points):
        header = "ply\nformat binary_big_endian 1.0\ncomment SPACE=RAS\nelement vertex 4\n"
        header += "property uint8 wear\n" + "".join(f"property float {a}\n" for a in "xyz")
        vertices = np.array(list(enumerate(points)), [("wear", "u1"), ("at", ">f4", 3)])
        return (
            f"{header}element note 2\nproperty char c\nend_header\n".encode()
            + vertices.tobytes()
            + b"hi"
        )

    Path("a.ply").write_bytes(ply(POINTS.round() * FLIP))
    assert there_and_back("a.ply")[0].read_bytes() == ply(WARP(POINTS.round()) * FLIP)


@pytest.mark.parametrize("centre", [None, (5, -20, 8)])
def test_gifti_is_ras_and_freesurfers_is_centred(centre):
    geometry = zip("XYZC", [(-1, 0, 0), (0, 0, -1), (0, 1, 0), centre], strict=True)
    meta = {
        f"VolGeom{a}_{b}": str(x)
        for a, v in geometry
        if centre
        for b, x in zip("RAS", v, strict=True)
    }
    offset = centre or 0
    arrays = [
        nibabel.gifti.GiftiDataArray((POINTS * FLIP - offset).astype("f4"), "pointset", meta=meta),
        nibabel.gifti.GiftiDataArray(np.array([[0, 1, 2], [1, 2, 3]], "i4"), "triangle"),
    ]
    nibabel.GiftiImage(darrays=arrays).to_filename("a.surf.gii")
    points, triangles = nibabel.load(there_and_back("a.surf.gii")[0]).darrays
    assert_allclose(points.data + offset, WARP(POINTS) * FLIP, atol=1e-4)
    assert (dict(points.meta), triangles.data.tolist()) == (meta, arrays[1].data.tolist())


@pytest.mark.parametrize("ending", ["tck", "trk"])
def test_streamlines_are_ras(ending):
    values = {"fa": [np.ones((3, 1)), np.zeros((1, 1))]} if ending == "trk" else {}
    lines = np.split(POINTS * FLIP, [3])
    tractogram = nibabel.streamlines.Tractogram(lines, None, values, np.eye(4))
    nibabel.streamlines.save(tractogram, f"a.{ending}")
    image = sitk.Image([70, 80, 90], sitk.sitkUInt8)
    image.SetSpacing([2, 1.5, 1.25])
    image.SetDirection(sitk.Euler3DTransform([0] * 3, 0.1, 0, 0.05).GetMatrix())
    sitk.WriteImage(image, "image.nii")
    paths = there_and_back(f"a.{ending}", source=image, reference="image.nii")
    there, back = map(nibabel.streamlines.load, paths)
    assert list(map(len, there.streamlines)) == [3, 1]
    assert_allclose(there.streamlines.get_data(), WARP(POINTS) * FLIP, atol=1e-4)
    assert_allclose(back.streamlines.get_data(), POINTS * FLIP, atol=1e-4)
    if values:
        assert there.tractogram.data_per_point["fa"].get_data().ravel().tolist() == [1, 1, 1, 0]
        assert_allclose(there.affine, nibabel.load("image.nii").affine, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "output", "cause"),
    [
        ("a.glb", "b.glb", r"a\.glb is a \.glb file, .* GeoJSON, a mesh"),
        ("a.stl", "b.ply", r"must end in \.stl"),
        ("a.fcsv", "a.fcsv", "is an input"),
    ],
)
def test_what_cannot_be_done_is_named(name, output, cause):
    Path(name).write_bytes(b"glTF\2\0\0\0")
    with pytest.raises((ValueError, OSError), match=cause):
        carry(name, WARP, output)


TEXT_PLY = "ply\nformat ascii 1.0\nelement vertex 2\nproperty {0} x\nproperty uchar red\n"
TEXT_PLY += "property {0} y\nproperty {0} z\nend_header\n"


def test_the_last_vertex_of_a_text_ply_moves_though_no_line_break_follows():
    Path("a.ply").write_text(TEXT_PLY.format("float") + "1 007 2 3\n4 8 5 6")
    carry("a.ply", sitk.ScaleTransform(3, [2] * 3), "b.ply", to="moving", space="lps")
    assert Path("b.ply").read_text() == TEXT_PLY.format("float") + "2 007 4 6\n8 8 10 12\n"


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [("float", "1 7 2 3\n", "ends before"), ("int", "1 7 2 3\n4 8 5 6\n", "floating-point")],
)
def test_a_text_ply_that_is_cut_short_or_of_integers_is_refused(kind, body, cause):
    Path("a.ply").write_text(TEXT_PLY.format(kind) + body)
    with pytest.raises(ValueError, match=cause):
        carry("a.ply", WARP, "b.ply", space="lps")


def test_the_outlines_of_a_section_arrive_in_the_volume():
    flat = RNG.uniform(0, 100, (20, 2))
    section = fit(flat, np.c_[flat, 30 + 0.2 * flat[:, 0] + 3 * np.sin(flat[:, 1] / 30)])
    line = {"type": "LineString", "coordinates": [[20.5, 30.5], [150.5, 170.5]], "bbox": [0] * 4}
    Path("a.geojson").write_text(json.dumps(line))
    carry("a.geojson", section, "b.geojson", to="moving", source=PICTURES["source"])
    arrived = json.loads(Path("b.geojson").read_text())
    points = np.array(arrived["coordinates"])
    assert_allclose(points[[0, -1]], section([[10, 15], [75, 85]]), atol=1e-5)
    assert len(points) > 2 and arrived["bbox"] == [*points.min(axis=0), *points.max(axis=0)]


def test_imagejs_slices_count_from_one_on_both_sides():
    Path("a.csv").write_text(" ,X,Y,Slice\n1,2.5,3,1\n2,4,5,3\n")
    stack = sitk.Image([20] * 3, sitk.sitkUInt8)
    there, _ = there_and_back("a.csv", sitk.ScaleTransform(3, [2] * 3), stack, stack)
    assert np.loadtxt(there, delimiter=",", skiprows=1).tolist() == [[1, 5, 6, 1], [2, 8, 10, 5]]


@pytest.mark.parametrize(("start", "end"), [("\ufeff", "\n"), ("", "\r")])
def test_every_vertex_of_an_obj_moves_however_its_text_was_saved(start, end):
    text = start + end.join(["v {0} 0 0", "v 0 {0} 0", "v 0 0 {0}", "f 1 2 3"])
    Path("a.obj").write_bytes(text.format(1).encode())
    there, _ = there_and_back("a.obj", sitk.ScaleTransform(3, [2] * 3), space="lps")
    assert there.read_bytes() == text.format(2).encode()
    Path("a.obj").write_bytes(text.replace("0 0 {0}", "0 0").format(1).encode())
    with pytest.raises(ValueError, match="2 columns"):
        carry("a.obj", WARP, "b.obj", space="lps")


def test_the_name_of_a_text_stl_is_no_vertex():
    text = "solid vertex of the skull\nfacet normal 0 0 1\nouter loop\n"
    text += "vertex 0 0 0\nvertex {0} 0 0\nvertex 0 {0} 0\nendloop\nendfacet\nendsolid\n"
    Path("a.stl").write_text(text.format(1))
    there, _ = there_and_back("a.stl", sitk.ScaleTransform(3, [2] * 3), space="lps")
    assert there.read_text() == text.format(2)


def test_a_table_keeps_its_byte_order_mark_under_another_delimiter():
    Path("a.csv").write_text("name,l,p,s\nZoë,30,40,50\n", "utf-8-sig")
    carry("a.csv", WARP, "b.tsv")
    assert Path("b.tsv").read_text("utf-8").startswith("\ufeffname\tl\tp\ts\nZoë\t")


@pytest.mark.parametrize(("header", "slices"), [("x,y", 1), ("X,Y,Slice", 9)])
def test_bare_pixels_of_a_film_or_a_stack(header, slices):
    rows = np.array([[10.5, 20, 2], [30, 5, 7]])[:, : header.count(",") + 1]
    np.savetxt("a.csv", rows, delimiter=",", header=header, comments="")
    image, shift = sitk.Image([50, 50, slices], 1), sitk.TranslationTransform(3, [1, 2, 0])
    carry("a.csv", shift, "b.csv", to="moving", source=image, reference=image)
    assert_allclose(np.loadtxt("b.csv", delimiter=",", skiprows=1), rows + [1, 2, 0][: len(rows.T)])
