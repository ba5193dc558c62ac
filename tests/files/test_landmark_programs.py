"""Points as Excel, pathologists' and morphometricians' programs, and painters save them."""

import numpy as np
import openpyxl
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose

from itk_transforms import read_landmarks, read_pairs
from itk_transforms.files.landmarks.read import fixed_and_moving, load
from itk_transforms.workflows.batch.manifest import read_manifest

SLIDE = sitk.Image([400, 300], sitk.sitkUInt8)
SLIDE.SetSpacing([0.0005] * 2)  # mm
PIXELS = np.array([[30, 200], [351, 17]])
TABLE = [["Study 3"], [], ["Label", "L", "P", "S"], ["Zoë €", 1.234, -2, 30], ["5µ", 4, 5.125, 6]]


def save(path, table, encoding):
    if encoding == "xlsx":
        book = openpyxl.Workbook()
        book.active.append(["Notes on 3 of 4 visits"])
        sheet = book.create_sheet()
        for row in table:
            sheet.append(row)
        book.save(path)
    else:
        text = "".join("\t".join(map(str, row)) + "\r\n" for row in table)
        path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "xlsx"])
def test_tables_as_excel_saves_them(tmp_path, encoding):
    landmarks = read_landmarks(save(tmp_path / "points", TABLE, encoding))
    assert landmarks.labels == ("Zoë €", "5µ")
    assert landmarks.points.tolist() == [[1.234, -2, 30], [4, 5.125, 6]]
    cohort = [["Name", "Fixed", "Moving"], [101, "Zoë 1.nii", "b.nii"]]
    cases = read_manifest(save(tmp_path / "cohort", cohort, encoding))
    assert cases == {"101": {"fixed": tmp_path / "Zoë 1.nii", "moving": tmp_path / "b.nii"}}


def test_a_workbook_with_a_sheet_for_each_side(tmp_path):
    book = openpyxl.Workbook()
    for title, x in ("Moving", 7), ("Fixed", 1):
        sheet = book.create_sheet(title)
        sheet.append(["l", "p", "s"])
        sheet.append([x, 2, 3])
    book.save(tmp_path / "both.xlsx")
    assert [side.points[0, 0] for side in read_pairs(tmp_path / "both.xlsx")] == [1, 7]


MICRONS = (PIXELS + 0.5) / 2


@pytest.mark.parametrize(
    ("header", "row", "values"),
    [
        ("index,axis-0,axis-1", "0.0,{1},{0}", PIXELS),
        ("label,centroid-0,centroid-1,area", "1,{1},{0},40", PIXELS),
        ("Image\tCentroid X µm\tCentroid Y µm\tArea µm^2", "a 1 2 3.svs\t{}\t{}\t9", MICRONS),
        ("Centroid.X.µm,Centroid.Y.µm", "{},{}", MICRONS),
        ("Centroid X px\tCentroid Y px", "{}\t{}", PIXELS + 0.5),
        ("x\ty\tclass\tname\tcolor", "{}\t{}\tTumor\t\t-3670016", PIXELS + 0.5),
        ('"cell_id","x_centroid","y_centroid","transcript_counts"', '"aa-1",{},{},28', MICRONS),
        ("CellID,DAPI,X_centroid,Y_centroid", "1,20.5,{},{}", PIXELS),
        ("barcode,pxl_row_in_fullres,pxl_col_in_fullres", "AC-1,{1},{0}", PIXELS),
        ('"cell_id","vertex_x","vertex_y"', '"aa-1",{},{}', MICRONS),
        ("feature_name,x_location,y_location,z_location", "CD3E,{},{},17.5", MICRONS),
        ("", "ACGCCTGACACGCGCT-1,0,3,5,{1},{0}", PIXELS),
        ("x_px,y_px,note", "{},{},seen in 3 of 4 slices on 12 May", PIXELS),
    ],
)
def test_each_programs_columns_give_the_clicked_pixel(tmp_path, header, row, values):
    lines = [header, *(row.format(*point) for point in values)]
    (tmp_path / "points.csv").write_text("\n".join(lines), "utf-8")
    assert_allclose(read_landmarks(tmp_path / "points.csv", SLIDE).points, PIXELS * 0.0005)


def test_centroids_of_an_unknown_program_are_asked_about(tmp_path):
    (tmp_path / "cells.csv").write_text("x_centroid,y_centroid\n10,20\n30,40\n")
    with pytest.raises(ValueError, match=r"microns .* or index"):
        read_landmarks(tmp_path / "cells.csv", SLIDE)


def test_tps_counts_rows_from_the_bottom_and_names_its_images(tmp_path):
    specimen = "LM=3\n{} 99\n-1.000 -1.000\n351 282\nCURVES=1\nPOINTS=1\n5 5\nIMAGE={}\nSCALE=.02\n"
    (tmp_path / "one.tps").write_text(specimen.format(30, "a.jpg"))
    with pytest.warns(UserWarning, match="curves"):
        points = read_landmarks(tmp_path / "one.tps", SLIDE).points / 0.0005
    assert_allclose(points, [PIXELS[0], [np.nan] * 2, PIXELS[1]])


def test_two_specimens_among_many_are_found_by_their_images(tmp_path):
    specimens = (f"LM=1\n{x} 9\nIMAGE=C:\\fish\\{name}.JPG\n" for x, name in enumerate("abc"))
    (tmp_path / "all.tps").write_text("".join(specimens))
    assert [s.values[0][0] for s in fixed_and_moving(load(tmp_path / "all.tps"), {"c"}, {"a"})] == [
        2,
        0,
    ]


def painted(path, blobs):
    voxels = np.zeros((20, 30, 40), np.uint16)
    for value, (x, y, z) in blobs:
        voxels[z - 1 : z + 2, y - 1 : y + 2, x - 2 : x + 2] = value
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing([0.8, 1.2, 2])
    image.SetDirection(sitk.Euler3DTransform([0, 0, 0], 0.2, -0.1, 0.4).GetMatrix())
    sitk.WriteImage(image, path)
    return image


def test_painted_blobs_are_their_centroids(tmp_path):
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.Execute(painted(tmp_path / "blobs.nii.gz", [(300, (5, 6, 7)), (2, (30, 20, 12))]))
    landmarks = read_landmarks(tmp_path / "blobs.nii.gz")
    assert landmarks.labels == ("2", "300")
    assert_allclose(landmarks.points, [shapes.GetCentroid(2), shapes.GetCentroid(300)], atol=1e-4)


def test_blobs_of_one_value_cannot_be_told_apart(tmp_path):
    painted(tmp_path / "blobs.nrrd", [(1, (5, 6, 7)), (1, (30, 20, 12))])
    with pytest.raises(ValueError, match="value 1 is not one blob"):
        read_landmarks(tmp_path / "blobs.nrrd")


def test_columns_i_and_j_are_pixels_that_may_count_from_0_or_1(tmp_path):
    (tmp_path / "points.csv").write_text("name,j,i\na,201,31\nb,18,352\n")
    with pytest.raises(ValueError, match=r"index .*x first.* or index1"):
        read_landmarks(tmp_path / "points.csv", SLIDE)
    assert_allclose(read_landmarks(tmp_path / "points.csv", SLIDE, "index1"), PIXELS * 0.0005)
