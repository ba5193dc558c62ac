import ctypes.util
import importlib.util

import pytest

PYTHON_PACKAGES = {"slicer_core": "slicer-core", "PySide6": "PySide6-Essentials"}
DEBIAN_PACKAGES = {
    "GL": "libgl1",
    "EGL": "libegl1",
    "EGL_mesa": "libegl-mesa0",
    "xkbcommon": "libxkbcommon0",
    "dbus-1": "libdbus-1-3",
    "fontconfig": "libfontconfig1",
    "glib-2.0": "libglib2.0-0",
}


def missing():
    """The commands that would install what these tests lack."""
    pip = [name for module, name in PYTHON_PACKAGES.items() if not importlib.util.find_spec(module)]
    apt = [name for lib, name in DEBIAN_PACKAGES.items() if not ctypes.util.find_library(lib)]
    wanted = {"pip install": pip, "apt-get install": apt}
    return [f"{command} {' '.join(names)}" for command, names in wanted.items() if names]


MISSING = missing()


class Skipped(pytest.Module):
    def collect(self):
        pytest.skip(f"the Slicer tests need: {'; '.join(MISSING)}")


def pytest_pycollect_makemodule(module_path, parent):
    """Skip a file before it is imported. Without its libraries, Slicer may crash, not raise."""
    if MISSING:
        return Skipped.from_parent(parent, path=module_path)
    from tests.slicer.desktop import application

    application.install()
    return None


@pytest.fixture
def restart():
    """Starts a fresh Slicer. Whatever it would only have printed as an error fails the test."""
    from tests.slicer.desktop.application import Desktop

    running = []

    def stop():
        for desktop in running:
            desktop.quit()
            assert desktop.problems == []

    def start(module=True):
        stop()
        running[:] = [Desktop()]
        if module:
            running[0].start()
        return running[0]

    yield start
    stop()


@pytest.fixture
def desktop(restart):
    return restart()


@pytest.fixture
def session(desktop):
    return desktop.module.GPWarpLogic().session


@pytest.fixture
def user(desktop):
    from tests.slicer.desktop.user import User

    return User(desktop)


@pytest.fixture
def images(user):
    """Two oblique images, chosen at the panel."""
    from tests.slicer import looking, scenes

    return looking.choose(user, **scenes.add_images())
