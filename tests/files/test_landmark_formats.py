"""The same off-centre points, as each program writes them, must give the same LPS points."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

from itk_transforms.files.dicom.objects import item, save
from itk_transforms.files.landmarks import read_landmarks, read_pairs

INDEX = np.array([[3, 20, 7], [25, 4, 11], [12, 30, 2], [8, 9, 15]])
FLIP = np.array([-1, -1, 1])
IMAGE = sitk.Image([30, 40, 20], sitk.sitkUInt8)
IMAGE.SetOrigin([105.25, -260.5, 31.0])
IMAGE.SetSpacing([0.8, 1.25, 2.5])
IMAGE.SetDirection(sitk.Euler3DTransform([0, 0, 0], 0.2, -0.1, 0.4).GetMatrix())
LPS = np.array([IMAGE.TransformIndexToPhysicalPoint(index) for index in INDEX.tolist()])
RAS = LPS * FLIP
VERSION = "# Markups fiducial file version = "


def lines(template, points):
    return "".join(template.format(*point, n=n) + "\n" for n, point in enumerate(points.tolist()))


def fcsv(header, points):
    return header + "\n" + lines("id{n},{},{},{},0,0,0,1,1,1,0,P{n},,", points)


def markups(points, **fields):
    controls = [{"label": f"P{n}", "position": p} for n, p in enumerate(points.tolist())]
    return {"type": "Fiducial", "controlPoints": controls, **fields}


@pytest.fixture
def saved(tmp_path):
    def write(text, name="points.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


FILES = {
    "lps.mrk.json": json.dumps({"markups": [markups(LPS)]}),
    "ras.json": json.dumps({"markups": [markups(RAS, coordinateSystem="RAS")]}),
    "code0.fcsv": fcsv(VERSION + "4.6\n# CoordinateSystem = 0", RAS),
    "code1.fcsv": fcsv(VERSION + "4.6\n# CoordinateSystem = 1", LPS),
    "padded.fcsv": fcsv(VERSION + "4.11,,,\n# CoordinateSystem = LPS,,,", LPS),
    "silent-old.fcsv": fcsv(VERSION + "4.10", RAS),
    "silent-new.fcsv": fcsv(VERSION + "5.2", LPS),
    "bare-cr.fcsv": fcsv(VERSION + "5.6", LPS).replace(",,\n", ",,\r,2,0\n"),
    "slicer3.fcsv": "# version = 2\n# CoordinateSystem = 1\n" + lines("P{n},{},{},{},1,1", RAS),
    "lps-table.csv": "label,l,p,s\n" + lines("P{n},{},{},{}", LPS),
    "ras-table.tsv": "s\tlabel\tr\ta\n" + lines("{2}\tP{n}\t{0}\t{1}", RAS),
    "ants.csv": "x,y,z,t,label,comment\n" + lines("{},{},{},0,{n},0", LPS),
    "voxels.csv": "x (voxels),y (voxels),z (voxels)\n" + lines("{},{},{}", INDEX),
    "imagej-stack.csv": " ,X,Y,Slice\n" + lines("{n},{},{},{}", INDEX + np.array([0, 0, 1])),
    "elastix-point.txt": "point\n4\n" + lines("{} {} {}", LPS),
    "elastix-index.txt": "index\n4\n" + lines("{} {} {}", INDEX + 0.3),
    "elastix-silent.txt": "4\n" + lines("{} {} {}", INDEX),
    "outputpoints.txt": lines(
        "Point\t{n}\t; InputPoint = [ 1 2 3 ]\t; OutputPoint = [ {} {} {} ]", LPS
    ),
    "one.tag": "MNI Tag Point File\nVolumes = 1;\n% note\nPoints =\n"
    + lines(' {} {} {} 1 -1 -1 "P {n}"', RAS)
    + ";",
    "napari.csv": "index,axis-0,axis-1,axis-2\n" + lines("{n}.0,{2},{1},{0}", INDEX),
    "bare-lps.txt": "# plastimatch\n" + lines("{}, {}, {}", LPS),
    "bare-ras.txt": lines("{} {} {}", RAS),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_points(saved, name):
    np.testing.assert_allclose(read_landmarks(saved(FILES[name], name), IMAGE).points, LPS)


def test_dirlab_indices_count_from_one(saved):
    path = saved(lines("{}\t{}\t{}", INDEX + 1))
    np.testing.assert_allclose(read_landmarks(path, IMAGE, "index1").points, LPS)
    with pytest.raises(ValueError, match=r"give its space: index .* or index1"):
        read_landmarks(path, IMAGE)


def test_imagejs_slices_are_not_counted_from_one_twice(saved):
    with pytest.raises(ValueError, match="call it z"):
        read_landmarks(saved("X,Y,Slice\n1,2,3\n4,5,6\n"), IMAGE, "index1")


def test_a_frame_is_asked_for_not_guessed(saved):
    path = saved("1.5 2.5 3.5\n-4 5 6\n")
    centred = sitk.Image([40] * 3, sitk.sitkUInt8)
    centred.SetOrigin([-20] * 3)
    for image in (None, centred):
        with pytest.raises(ValueError, match=r"give its space: lps .* or ras"):
            read_landmarks(path, image)
    assert read_landmarks(path, space="RAS").points.tolist() == [[-1.5, -2.5, 3.5], [4, -5, 6]]


def test_space_corrects_a_wrong_header_aloud(saved):
    with pytest.warns(UserWarning, match="their file says lps"):
        landmarks = read_landmarks(saved(fcsv(VERSION + "5.2", RAS), "a.fcsv"), space="ras")
    np.testing.assert_allclose(landmarks.points, LPS)


def test_pixels_go_through_the_geometry(saved):
    image = sitk.Image([100, 100], sitk.sitkUInt8)
    image.SetSpacing([0.5, 0.25])
    image.SetOrigin([10, 20])
    landmarks = read_landmarks(saved(" ,X,Y\n1,8,40\n2,90,4\n"), image)
    assert landmarks.points.tolist() == [[14, 30], [55, 21]]


UNPLACED = {
    "a.txt": "1 2\nNaN NaN\nNA NA\n3 4\n",
    "a.fcsv": VERSION + "5.2\n" + "".join(f"1,1,2,3,0,0,0,1,1,0,0,a,,,{s},0\n" for s in "2031"),
    "a.csv": "label,l,p,s,defined\na,1,2,3,1\nb,1,2,3,0\nc,,,,\nd,1,2,3,TRUE\n",
    "a.mrk.json": """{"markups": [{"type": "Fiducial", "controlPoints": [
        {"position": [1, 2, 3], "selected": false}, {"position": "", "positionStatus": "missing"},
        {"position": [1, 2, 3], "positionStatus": "undefined"},
        {"position": [1, 2, 3], "positionStatus": "preview"}]}]}""",
}


@pytest.mark.parametrize("name", UNPLACED)
def test_unplaced_points_keep_their_slots(saved, name):
    assert read_landmarks(saved(UNPLACED[name], name)).placed.tolist() == [1, 0, 0, 1]


SCALED = INDEX * IMAGE.GetSpacing()
TAG = "MNI Tag Point File\nVolumes = 2;\nPoints =\n"
SIX = "{},{},{},{},{},{}"
BIGWARP = {
    "fixedPoints": SCALED.tolist(),
    "movingPoints": SCALED[::-1].tolist(),
    "names": list("abcd"),
    "active": [True] * 4,
}
BOTH = {
    "two.tag": TAG + lines('{} {} {} {} {} {} ""', np.hstack([RAS, RAS[::-1]])) + ";",
    "bigwarp.csv": lines('"Pt-{n}","true",' + SIX, np.hstack([SCALED[::-1], SCALED])),
    "bigwarp.json": json.dumps(BIGWARP),
    "project.json": json.dumps(
        {"Sources": {}, "Transform": {"type": "Thin Plate Spline", "landmarks": BIGWARP}}
    ),
    "pairs.csv": "Moving X,Moving Y,Moving Z,Fixed X,Fixed Y,Fixed Z\n"
    + lines(SIX, np.hstack([LPS[::-1], LPS])),
    "two.mrk.json": json.dumps({"markups": [markups(LPS), markups(LPS[::-1])]}),
}


@pytest.mark.parametrize("name", BOTH)
def test_files_with_both_sides(saved, name):
    path = saved(BOTH[name], name)
    fixed, moving = read_pairs(path, IMAGE, IMAGE)
    np.testing.assert_allclose([fixed.points, moving.points], [LPS, LPS[::-1]])
    with pytest.raises(ValueError, match="both sides"):
        read_landmarks(path, IMAGE)


def test_bigwarp_leaves_out_inactive_and_unplaced_points(saved):
    text = "a,TRUE,1,2,3,4\nb,false,1,2,3,4\nc,true,1,2,Infinity,Infinity\n"
    assert [side.placed.tolist() for side in read_pairs(saved(text))] == [[1, 0, 0], [1, 0, 1]]


def test_dicom_fiducial_sets_go_to_their_own_frames_of_reference(tmp_path):
    def fiducials(uid, points):
        items = [
            item(FiducialIdentifier=f"P{n}", ShapeType="POINT", ContourData=point)
            for n, point in enumerate(points.round(4).tolist())
        ]
        line = item(FiducialIdentifier="ruler", ShapeType="LINE", ContourData=[0] * 6)
        return item(FrameOfReferenceUID=uid, FiducialSequence=[*items, line])

    document = item(
        SOPClassUID="1.2.840.10008.5.1.4.1.1.66.2",
        SOPInstanceUID="1.2.3",
        FiducialSetSequence=[fiducials("1.2.8", LPS + 5), fiducials("1.2.7", LPS)],
    )
    save(document, tmp_path / "fiducials.dcm")
    image = sitk.Image(IMAGE)
    image.SetMetaData("0020|0052", "1.2.7")
    with pytest.warns(UserWarning, match="no points: LINE"):
        fixed, moving = read_pairs(tmp_path / "fiducials.dcm", image, IMAGE)
    np.testing.assert_allclose([fixed.points, moving.points], [LPS, LPS + 5], atol=1e-4)
    assert fixed.labels == ("P0", "P1", "P2", "P3")
    (tmp_path / "cut.dcm").write_bytes((tmp_path / "fiducials.dcm").read_bytes()[:-3])
    with pytest.raises(ValueError, match="truncated"):
        read_pairs(tmp_path / "cut.dcm")


CLEAN = "label,x,y,z\nAC,1.5,-2.25,30\nleft eye,4,1204.5,6.125\n"
SPREADSHEETS = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "quoted commas": 'label,x,y,z\nAC,"1,5","-2,25",30\nleft eye,4,"1204,5","6,125"\n',
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Study 12, visit 3,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "header case and padding": CLEAN.replace("label,x,y,z", " Label , X (mm),Y [mm] ,Z_mm"),
    "units row": CLEAN.replace("z\n", "z\n,mm,mm,mm\n"),
    "thousands": CLEAN.replace("1204.5", '"1,204.5"'),
    "french thousands": CLEAN.replace(",", ";").replace("1204", "1\xa0204").replace(".", ","),
    "typeset minus": CLEAN.replace("-", "\u2212"),
}


@pytest.mark.parametrize("name", SPREADSHEETS)
def test_spreadsheets_read_like_clean_tables(saved, name):
    landmarks = read_landmarks(saved(SPREADSHEETS[name], "points.csv"), space="lps")
    assert landmarks.points.tolist() == [[1.5, -2.25, 30], [4, 1204.5, 6.125]]
    assert landmarks.labels == ("AC", "left eye")


def test_three_decimals_are_not_thousands(saved):
    text = " ,X,Y,Slice\n1,12.500,3.250,1\n2,4.000,5.125,2\nMean,8.250,4.188,1.500\n"
    with pytest.warns(UserWarning, match=r"line 4 \(Mean"):
        points = read_landmarks(saved(text), sitk.Image([20] * 3, sitk.sitkUInt8)).points
    assert points.tolist() == [[12.5, 3.25, 0], [4, 5.125, 1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no points"),
        ("x,y,z\n", "no points"),
        ("x;y\n1.204;17\n35;40\n", "line 2: .*decimals or thousands"),
        ("x,y,z\n1,2,3\n#DIV/0!,5,6\n", "line 3: .*#DIV/0!"),
        ("x,y,z\n1,2,3\n4,,6\n", "line 3: expected a coordinate"),
        ('label,x,y\n"a,1,2\nb,3,4\n', "quote"),
        ("n/a 2 3\n4 5 6\n7 8 9\n", "line 1: .*n/a"),
        ("1 2\n4 5 6\n7 8\n9 10\n", "line 2 has more numbers"),
        ("a,b,c\n1,2,3\n", "columns a, b, c are unknown"),
        ("point\n3\n1 2 3\n4 5 6\n", "announces 3 points"),
        ("point\n2\n1 2 3\n4", "announces 2 points"),
        ("0,1,2\n1.5,2,3\n", "line 1 may be a point, or the numbers that pandas"),
        ("x_px,y_px,z_um\n1,2,3\n", "px, px, um: convert to one unit"),
        ("x_um,y_um,slice\n1,2,3\n4,5,6\n", "z is a slice"),
        ("name,ok,a,b,c,d\nA,true,1,2,3,4\n", "which BigWarp does not write"),
        ("index\n1\n1 2 3\n", "with its image"),
        ("MNI Tag Point File\nVolumes = 1;\nPoints =\n1 2 3\n", "cut short"),
        ('{"type": "FeatureCollection"}', "neither Slicer's markups nor"),
        ("LM=3\n1 2\n3 4\nID=0\n", "announces 3 landmarks"),
        ("PK\x03\x04 and no more", "no whole Excel workbook"),
        ('{"markups": 3}', "not a landmark file"),
        ('{"markups": [{"controlPoints": [{"position": [1, 2, Infinity]}]}]}', "finite"),
    ],
)
def test_bad_files_are_refused_with_their_name_and_the_cause(saved, text, cause):
    with pytest.raises(ValueError, match=rf"points\.txt: .*{cause}"):
        read_landmarks(saved(text))


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("anhir_empty_header.csv", 71, (63, 309)),
        ("elastix_point_2d.pts", 71, (63, 309)),
        ("elastix_point_3d.txt", 100, (-36.351, -36.974, -1204.5)),
        ("imagej_space_header.csv", 78, (598, 724)),
        ("markups100_lps.mrk.json", 32, (0.20486141, -2.7228808, -4.8810528)),
        ("mni_one_volume.tag", 999, (39, 112, -72)),
        ("plastimatch_rect2.fcsv", 8, (-26.2717, -52.1629, 46.0528)),
        ("slicer411_lps_spreadsheet.fcsv", 32, (-0.24818535, 2.461205, -4.919965)),
        ("slicer411_ras.fcsv", 32, (0.23187, -2.40183, -7.0514)),
        ("slicer44_code0.fcsv", 2, (-43.3769, -23.1343, 0)),
        ("slicer4_code0_crlf.fcsv", 32, (-4.29319, -5.85542, 1.30978)),
    ],
)
def test_real_files(datasets, name, count, first):
    landmarks = read_landmarks(datasets / "formats" / name)
    assert landmarks.placed.sum() == count
    np.testing.assert_allclose(landmarks.points[0], first, atol=1e-6)


def test_real_files_that_need_more_than_a_name(datasets):
    folder = datasets / "formats"
    fixed, moving = read_pairs(folder / "bigwarp_2d.csv")
    np.testing.assert_allclose(
        [fixed.points[0], moving.points[0]], [(51.09375, 195.28125), (47.5, 104)]
    )
    fixed, moving = read_pairs(folder / "mni_two_volumes.tag")
    assert np.flatnonzero((fixed.points != moving.points).any(axis=1)).tolist() == [6, 7]
    np.testing.assert_allclose(
        read_landmarks(folder / "elastix_index_3d.txt", IMAGE).points[0],
        IMAGE.TransformIndexToPhysicalPoint((94, 92, 114)),
    )
    np.testing.assert_allclose(
        read_landmarks(folder / "plastimatch_rect2.txt", space="lps"),
        read_landmarks(folder / "plastimatch_rect2.fcsv"),
    )


@pytest.mark.parametrize(
    ("header", "origin", "choices"),
    [
        ("x,y,z", -40, "lps .* ras"),
        ("x_mm,y_mm,z_mm", -40, "lps .* ras"),
        ("x,y,z", 0, "lps .* index"),
    ],
)
def test_bare_axes_are_asked_for_where_two_readings_fit(saved, header, origin, choices):
    path = saved(header + "\n11.5,12.5,13.5\n24,5.1,6\n")
    image = sitk.Image([40] * 3, sitk.sitkUInt8)
    image.SetSpacing([2] * 3)
    image.SetOrigin([origin] * 3)
    with pytest.raises(ValueError, match=f"give its space: {choices}"):
        read_landmarks(path, image)
    with pytest.warns(UserWarning, match="as LPS"):
        assert read_landmarks(path).points[0].tolist() == [11.5, 12.5, 13.5]
