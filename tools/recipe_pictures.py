"""Run the recipes and draw their pictures: python -m tools.recipe_pictures [NAME...]"""

import sys
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt

from tools.examples import run_examples
from tools.recipes import NAMES

DOCS = Path(__file__).resolve().parents[1] / "docs"

plt.rcParams["axes.titlesize"] = 11
for name in sys.argv[1:] or NAMES:
    figure, axes = plt.subplots(1, 3, figsize=(10, 3.8), layout="constrained")
    with TemporaryDirectory() as folder:
        print(run_examples(DOCS / "recipes" / f"{name}.md", folder))
        with chdir(folder):
            import_module(f"tools.recipes.{name}").draw(axes)
    for axis in axes:
        axis.set_axis_off()
    figure.savefig(DOCS / "pictures" / f"{name}.jpg", dpi=90, bbox_inches="tight")
