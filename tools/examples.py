"""Running the `python` and `sh` blocks of a page of the manual."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from importlib import import_module
from pathlib import Path

from itk_transforms.example import FOLDER

ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run(command, folder):
    """Run a command with this Python's programs on the path, and return what it printed."""
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def run_examples(page, folder):
    """Run a page's blocks as one script, on a recipe's own inputs or else on the example data."""
    if page.parent.name == "recipes":
        recipe = import_module(f"tools.recipes.{page.stem}")
        with chdir(folder):
            recipe.inputs()
    else:
        shutil.copytree(FOLDER, folder, dirs_exist_ok=True)
    script = ["import subprocess"]
    for language, code in examples(page):
        shell = f"subprocess.run(['bash', '-ec', {code!r}], check=True)"
        script.append(code if language == "python" else shell)
    return run([sys.executable, "-c", "\n".join(script)], folder)
