"""VTK in a child process, since a damaged file can crash it in more ways than can be checked for.

The child sends the mesh's geometry, receives the moved one, and sends its warnings once it has
written the result. With no result to write, it only sends the triangles. It may send an exception
in place of any message.
"""

import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, Any

from itk_transforms.files.extras import extra
from itk_transforms.files.vtk.geometry import Geometry, Move, Moved, Triangles


def rewrite(path: Path, output: Path, move: Move) -> list[str]:
    """Do as `meshes.rewrite` does, but raise a ValueError if VTK crashes."""
    remarks: list[str] = _in_child([path, output], move)
    return remarks


def read(path: Path) -> Triangles:
    """Do as `meshes.read` does, but raise a ValueError if VTK crashes."""
    triangles: Triangles = _in_child([path], None)
    return triangles


def _in_child(paths: list[Path], move: Move | None) -> Any:
    command = [sys.executable, "-P", "-m", __name__, *map(str, paths)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with (
        suppress(EOFError, BrokenPipeError, pickle.UnpicklingError),  # The child has died.
        Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment) as child,
    ):
        assert child.stdin and child.stdout
        try:
            if move:
                _send(move(_receive(child.stdout)), child.stdin)
            result = _receive(child.stdout)
            if child.wait() == 0:
                return result
        finally:
            child.kill()
            child.wait()
    raise ValueError("VTK crashed on it: it is damaged, or too large for the memory")


def _serve(path: Path, output: Path | None = None) -> None:
    with os.fdopen(os.dup(1), "wb") as parent:
        os.dup2(2, 1)  # What VTK prints must not mix with the messages.

        def move(geometry: Geometry) -> Moved:
            _send(geometry, parent)
            moved: Moved = _receive(sys.stdin.buffer)
            return moved

        try:
            with extra("carry"):
                from itk_transforms.files.vtk import meshes
            _send(meshes.rewrite(path, output, move) if output else meshes.read(path), parent)
        except Exception as error:
            _send(error, parent)


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Any:
    if isinstance(message := pickle.load(pipe), Exception):
        raise message
    return message


if __name__ == "__main__":
    _serve(*map(Path, sys.argv[1:]))
