import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from itk_transforms.points.landmarks import Landmarks, pair

POINTS = np.random.default_rng(0).uniform(0, 100, (30, 3))
NAMES = ("nose", "left eye", "right eye", "chin", "brow", "ear")


def side(rows, labels=(), shift=0):
    return Landmarks(POINTS[list(rows)] + shift, tuple(labels))


def assert_partners(fixed, moving, count):
    first, second = pair(fixed, moving)
    assert len(first) == count
    np.testing.assert_allclose(second.points - first.points, 5)


@given(st.permutations(range(6)))
def test_names_pair_in_any_order_case_and_padding(order):
    moving = side(order, [f" {NAMES[i].upper()}" for i in order], 5)
    assert_partners(side(range(6), NAMES), moving, 6)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((), ()),
        ("abcdef", "uvwxyz"),
        ("aaaaaa", "aaaaaa"),
        ("012345", "123456"),
        ([f"F-{i}" for i in (1, 2, 3, 4, 5, 6)], [f"M-{i}" for i in (1, 2, 3, 4, 5, 6)]),
        ([f"F-{i}" for i in (1, 2, 4, 5, 6, 7)], [f"F-{i}" for i in (1, 2, 3, 4, 5, 6)]),
        ("123456", [f"{i}.0" for i in range(1, 7)]),
    ],
)
@pytest.mark.filterwarnings("ignore:Paired the landmarks by their order")
def test_labels_that_identify_nothing_pair_by_order(first, second):
    assert_partners(side(range(6), first), side(range(6), second, 5), 6)


def test_numbers_in_another_order_are_names():
    order = [3, 0, 5, 1, 4, 2]
    assert_partners(side(range(6), range(6)), side(order, order, 5), 6)


def test_automatic_names_yield_to_the_points_shapes():
    order = [3, 0, 5, 1, 4, 2]
    fixed, moving = side(range(6), [f"F-{i}" for i in range(6)]), [f"M-{i}" for i in order]
    with pytest.warns(UserWarning, match="by their numbers, not by order"):
        assert_partners(fixed, side(order, moving, 5), 6)


def test_unplaced_points_drop_after_pairing():
    points = POINTS[:6] + 5
    points[[1, 3]] = np.nan
    with pytest.warns(UserWarning, match="not placed: 2, 4"):
        assert_partners(side(range(6)), Landmarks(points), 4)


def test_unmatched_names_are_named():
    with pytest.warns(UserWarning, match="fixed landmarks without a partner: left eye"):
        rows = [0, 2, 3, 4, 5]
        assert_partners(side(range(6), NAMES), side(rows, [NAMES[i] for i in rows], 5), 5)


def test_surplus_row_numbers_are_left_out():
    with pytest.warns(UserWarning, match="without a partner: 29, 30"):
        assert_partners(side(range(30), range(1, 31)), side(range(28), range(1, 29), 5), 28)


@pytest.mark.parametrize("gap", [0, 7, 15, 27])
def test_row_numbers_that_closed_up_are_refused(gap):
    moving = side(np.delete(range(30), gap), range(1, 30), 5)
    with pytest.raises(ValueError, match=f"skip .* row {gap + 1}$"):
        pair(side(range(30), range(1, 31)), moving)


def test_unequal_lists_without_labels_are_refused():
    with pytest.raises(ValueError, match=r"6 fixed and 4 moving .* unmatched: 5, 6"):
        pair(side(range(6)), side(range(4)))


def test_repeated_labels_out_of_order_are_refused():
    with pytest.raises(ValueError, match="'c' is repeated"):
        pair(side(range(4), "abcc"), side(range(4), "bacc"))


def test_flat_3d_points_pair_with_2d_ones():
    flat = Landmarks(POINTS[:4] * [1, 1, 0])
    assert_partners(flat, Landmarks(POINTS[:4, :2] + 5), 4)
    with pytest.raises(ValueError, match="2D and the other is 3D"):
        pair(side(range(4)), Landmarks(POINTS[:4, :2]))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (NAMES, [name.replace(" ", "_") for name in NAMES]),
        (NAMES, [name.title().replace(" ", "") for name in NAMES]),
        ([f"{name}_fixed" for name in NAMES], [f"{name}_moving" for name in NAMES]),
        ([f"Fixed-{name}" for name in NAMES], [f"moving {name}" for name in NAMES]),
        ([f"fixed_{n}" for n in range(6)], [f"moving_{n}" for n in range(6)]),
        (["a b", "ab", "1_2", "12", "-1", "1"],) * 2,
    ],
)
@pytest.mark.filterwarnings("error")
def test_separators_and_the_sides_names_do_not_hide_a_partner(first, second):
    order = [0, 2, 1, 3, 4, 5]
    assert_partners(side(range(6), first), side(order, [second[i] for i in order], 5), 6)


def test_names_that_had_to_pair_by_order_say_so():
    with pytest.warns(UserWarning, match="by their order"):
        assert_partners(side(range(6), NAMES), side(range(6), "uvwxyz", 5), 6)
