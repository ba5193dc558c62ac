"""Write a recipe's inputs to a new folder: python -m tools.recipes NAME FOLDER"""

import argparse
from contextlib import chdir
from importlib import import_module
from pathlib import Path

from tools.recipes import NAMES

parser = argparse.ArgumentParser("python -m tools.recipes", description=__doc__)
parser.add_argument("name", choices=NAMES)
parser.add_argument("folder", type=Path)
arguments = parser.parse_args()
recipe = import_module(f"tools.recipes.{arguments.name}")
arguments.folder.mkdir(parents=True)
with chdir(arguments.folder):
    recipe.inputs()
