"""A table means what it proves, and whatever is not taken for a point is named."""

import gzip
import json
import re
from contextlib import nullcontext
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import openpyxl
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose

from itk_transforms import carry, read_landmarks, read_pairs
from itk_transforms.points.grid import Grid
from itk_transforms.workflows.carry import long_tables

PIXEL = 0.0005  # mm
IMAGE = sitk.Image([600, 400], sitk.sitkUInt8)
IMAGE.SetSpacing([PIXEL] * 2)
SLIDE = Grid.of(IMAGE).calibrated([0.5, 0.5], ("µm", "µm"))
SHIFT = sitk.TranslationTransform(3, [10, 0, 0])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ten_pixels_right_and_four_down(name, output, **options):
    shift = sitk.TranslationTransform(2, [10 * PIXEL, 4 * PIXEL])
    carry(name, shift, output, to="moving", source=SLIDE, reference=SLIDE, **options)
    return Path(output)


@pytest.mark.parametrize(
    ("header", "space", "x"),
    [
        (",x,y", None, 110.5),
        ('"","x","y"', None, 110.5),
        (",X,Y", "index", 110.5),
        (" ,X,Y", None, 105.5),
    ],
)
def test_only_imagejs_own_header_means_calibrated_units(header, space, x):
    Path("a.csv").write_text(f"{header}\n1,100.5,50.5\n")
    result = ten_pixels_right_and_four_down("a.csv", "b.csv", space=space)
    assert np.loadtxt(result, delimiter=",", skiprows=1)[1] == x


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        (",X,Y\n0,100.5,50.5\n", "index .* or imagej"),
        (" ,X,Y\n1,100,50\n", "index .* or imagej"),
        ("x_location,y_location\n100,50\n", "microns .* or index"),
        ("fov,CenterX_global_px,CenterY_global_px\n1,100,50\n", "index .* or upward"),
    ],
)
def test_two_readings_that_both_fit_are_asked_about(text, choices):
    Path("a.csv").write_text(text)
    with pytest.raises(ValueError, match=f"give its space: {choices}"):
        read_landmarks("a.csv", SLIDE)


def test_slices_that_imagej_did_not_write_may_count_from_0_or_1():
    Path("a.csv").write_text("x,y,slice\n1,2,3\n4,5,6\n")
    stack = sitk.Image([9] * 3, sitk.sitkUInt8)
    with pytest.raises(ValueError, match=r"index .* or index1"):
        read_landmarks("a.csv", stack)
    assert read_landmarks("a.csv", stack, "index").points.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_column_of_times_does_not_make_pixels_millimetres():
    Path("a.csv").write_text("t,x,y\n0,100,50\n")
    assert_allclose(read_landmarks("a.csv", SLIDE).points / PIXEL, [[100, 50]])


def test_points_named_like_statistics_are_points():
    rows = (
        "1,Iso,{0},-80,20\n2,Ref,{0},-10,15\n3,Min,{0},-85,-35\n4,Max,{0},-88,-48\n5,Sd,{0},1,2\n"
    )
    Path("a.csv").write_text("no,name,l,p,s\n" + rows.format(0))
    carry("a.csv", SHIFT, "b.csv", to="moving")
    found = read_landmarks("b.csv")
    assert found.labels == ("Iso", "Ref", "Min", "Max", "Sd")
    assert found.points[:, 0].tolist() == [10] * 5


@pytest.mark.parametrize(
    ("above", "below", "named"),
    [
        ("", "Mean,2,4,7.5\nSD,1.414,2.828,6.364\nMin,1,2,3\nMax,3,6,12\n", r"4 \(Mean.*7 \(Max"),
        ("", "Total,4,8,15\n", r"line 4 \(Total"),
        ("", "# doubtful,4,8,15\n", r"line 4 \(# doubtful"),
        ("spacing,1,1,2\n", "", r"line 1 \(spacing"),
    ],
)
def test_rows_of_numbers_that_are_no_points_are_named(above, below, named):
    text = above + "name,l,p,s\na,{}\nb,{}\n" + below
    Path("a.csv").write_text(text.format("1,2,3", "3,6,12"))
    with pytest.warns(UserWarning, match=named):
        carry("a.csv", SHIFT, "b.csv", to="moving")
    moved = "11.000000,2.000000,3.000000", "13.000000,6.000000,12.000000"
    assert Path("b.csv").read_text() == text.format(*moved)


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("output", ["b.csv.gz", "b.csv"])
def test_xeniums_compressed_cells(monkeypatch, is_long, output):
    monkeypatch.setattr(long_tables, "_LONG", 0 if is_long else 2**22)
    header = '"cell_id","x_centroid","y_centroid","transcript_counts"\n'
    Path("cells.csv.gz").write_bytes(gzip.compress(f'{header}"aa-1",20.25,30.75,28\n'.encode()))
    assert_allclose(read_landmarks("cells.csv.gz", SLIDE).points / PIXEL, [[40, 61]])
    result = ten_pixels_right_and_four_down("cells.csv.gz", output)
    cells = np.loadtxt(result, delimiter=",", skiprows=1, usecols=(1, 2, 3))
    assert cells.tolist() == [25.25, 32.75, 28]
    assert sorted(path.name for path in Path().iterdir()) == [output, "cells.csv.gz"]


@pytest.mark.parametrize(("space", "y"), [("index", 54), ("upward", 46)])
@pytest.mark.parametrize("axis", ["Center{}_{}_px", "{}_{}_px"])
def test_cosmx_is_carried_by_its_global_pixels(axis, space, y):
    names = [axis.format(letter, scope) for scope in ("local", "global") for letter in "XY"]
    Path("a.csv").write_text(f"fov,{','.join(names)},z\n1,7,8,100,50,2\n")
    with pytest.warns(UserWarning, match=f"and not {names[0]}, {names[1]}"):
        result = ten_pixels_right_and_four_down("a.csv", "b.csv", space=space)
    assert np.loadtxt(result, delimiter=",", skiprows=1).tolist() == [1, 7, 8, 110, y, 2]


def test_visiums_list_has_the_row_before_the_column():
    Path("a.csv").write_text("ACGCCTGACACGCGCT-1,0,3,5,50,100\n")
    result = ten_pixels_right_and_four_down("a.csv", "b.csv")
    assert result.read_text() == "ACGCCTGACACGCGCT-1,0,3,5,54.000000,110.000000\n"


def test_a_long_table_keeps_the_row_of_a_missing_point(monkeypatch):
    monkeypatch.setattr(long_tables, "_LONG", 0)
    Path("a.csv").write_text("l,p,s\n1,2,3\nNA,NA,NA\n,,\n4,5,6\n\n")
    carry("a.csv", SHIFT, "b.csv", to="moving")
    assert Path("b.csv").read_text() == "l,p,s\n11.0,2.0,3.0\n,,\n,,\n14.0,5.0,6.0\n"


def test_a_sheet_of_numbers_that_is_not_read_is_named():
    book = openpyxl.Workbook()
    book.active.append([1.5, 2, 3])
    book.active["XFD100000"].number_format = "0.0"  # which makes the sheet declare 1.6e9 cells
    book.create_sheet("Visit 2").append([4, 5, 6])
    book.save("a.xlsx")
    with pytest.warns(UserWarning, match="Visit 2"):
        assert read_landmarks("a.xlsx", space="lps").points.tolist() == [[1.5, 2, 3]]


def test_curves_beside_a_point_list_are_named():
    points = [{"position": [1, 2, 3]}]
    markups = [{"type": kind, "controlPoints": points} for kind in ("Curve", "Fiducial")]
    Path("a.json").write_text(json.dumps({"markups": markups}))
    with pytest.warns(UserWarning, match="no point list: Curve"):
        assert read_landmarks("a.json").points.tolist() == [[1, 2, 3]]


def test_qupaths_children_move_with_their_parent():
    def feature(x, y, depth):
        children = {"childObjects": [feature(x + 1, y, depth - 1)]} if depth else {}
        geometry = {"type": "Point", "coordinates": [x, y]}
        return {"type": "Feature", "geometry": geometry, "properties": {"name": "a", **children}}

    Path("a.geojson").write_text(json.dumps([feature(20, 30, 2)]))
    result = ten_pixels_right_and_four_down("a.geojson", "b.geojson")
    assert json.loads(result.read_text()) == [feature(30, 34, 2)]


@pytest.mark.parametrize(
    "closing", ["Total,20,40,60\n", "Mean,2,4,6\nMax,3,6,9\n", "\nMean,2,4,6\n\n", "Max,3,6,8\n"]
)
def test_a_long_table_closes_as_a_short_one_does(monkeypatch, closing):
    Path("a.csv").write_text("name,l,p,s\nc,NA,NA,NA\n" + "a,1,2,3\nb,3,6,9\n" * 20 + closing)
    monkeypatch.setattr(long_tables, "_LONG", 0)
    monkeypatch.setattr(long_tables, "_HEAD", 20)
    is_point = closing == "Max,3,6,8\n"
    with nullcontext() if is_point else pytest.warns(UserWarning, match="and not a point: line 4"):
        carry("a.csv", SHIFT, "b.csv", to="moving")
    end = "Max,13.0,6.0,8.0\n" if is_point else closing.replace("\n\n", "\n")
    result = Path("b.csv").read_text().replace(",,,\n", "\n")
    assert result == "name,l,p,s\nc\n" + "a,11.0,2.0,3.0\nb,13.0,6.0,9.0\n" * 20 + end


def save_formulas(header, saved):
    """A workbook whose second point is formulas, each of them in the XML `saved`."""
    book = openpyxl.Workbook()
    for row in *header, [1, 2, 3], ["=1+1"] * 3, [7, 8, 9]:
        book.active.append(row)
    book.save("first.xlsx")
    with ZipFile("first.xlsx") as first, ZipFile("a.xlsx", "w") as changed:
        for name in first.namelist():
            changed.writestr(name, re.sub(rb"><f>1\+1</f><v[ />v<]*/v?>", saved, first.read(name)))


@pytest.mark.parametrize("header", [[], [["l", "p", "s"]]])
@pytest.mark.parametrize("value", [b"", b"<v/>", b"<v></v>", b"<v>0</v>"])
def test_formulas_that_were_never_calculated_are_refused(header, value):
    save_formulas(header, b"><f>1+1</f>" + value)
    with pytest.raises(ValueError, match=f"line {2 + len(header)}: .* never calculated"):
        read_landmarks("a.xlsx", space="lps")


@pytest.mark.parametrize(
    ("saved", "x"), [(b"><f>1+1</f><v>2</v>", 2), (b' t="str"><f>""</f><v></v>', np.nan)]
)
def test_formulas_give_their_saved_values(saved, x):
    save_formulas([["l", "p", "s"]], saved)
    found = read_landmarks("a.xlsx").points[:, 0]
    assert found[~np.isnan(found)].tolist() == ([1, 7] if np.isnan(x) else [1, x, 7])


@pytest.mark.parametrize("first", [[0, 1, 2], [1, 2, 3], [1, 15, 40], [1, 2]])
def test_only_a_count_of_the_rows_makes_a_fourth_column_a_label(first):
    Path("a.txt").write_text("".join(f"{n} 4 5 6\n" for n in first))
    if first in ([0, 1, 2], [1, 2, 3]):
        assert read_landmarks("a.txt", space="lps").points.tolist() == [[4, 5, 6]] * 3
    else:
        with pytest.raises(ValueError, match="4 columns of numbers"):
            read_landmarks("a.txt", space="lps")


def test_a_row_of_dashes_below_the_header_is_no_pair():
    Path("a.csv").write_text("fixed_x,fixed_y,moving_x,moving_y\n-,-,-,-\n1,2,3,4\n")
    assert [s.points.tolist() for s in read_pairs("a.csv", space="lps")] == [[[1, 2]], [[3, 4]]]
