"""Cutting a valid file short, as an interrupted copy or download does."""

import numpy as np


def cuts(length, count=40):
    """Seeded lengths for a file: in its header, throughout it, and in its last bytes."""
    rng = np.random.default_rng(0)
    in_header = rng.integers(0, min(length, 600), count // 4)
    throughout = rng.integers(0, length, count)
    at_the_end = length - np.array([1, 2, 3, 5, 9, 17])
    return sorted({0, *in_header.tolist(), *throughout.tolist(), *at_the_end.clip(0).tolist()})


def check_cuts(path, read, count=40):
    """Each cut of the file is refused in one line, or gives exactly what the whole file gives.

    `read()` reads whatever the file is part of, and returns arrays, numbers, text or bytes,
    alone or in lists and dictionaries.
    """
    whole, expected = path.read_bytes(), read()
    for length in cuts(len(whole), count):
        path.write_bytes(whole[:length])
        where = f"{path.name}, cut to {length} of {len(whole)} bytes"
        try:
            got = read()
        except (ValueError, OSError) as error:
            assert str(error) and "\n" not in str(error), f"{where}: {error}"
        else:
            np.testing.assert_equal(got, expected, err_msg=where)
    path.write_bytes(whole)
