"""Small inputs for the recipes in docs/recipes, and each recipe's picture.

One module a recipe: `inputs()` writes its files, and `draw(axes)` shows its results. Both work in
the current folder.
"""

NAMES = ("radiotherapy", "neuroimaging", "pathology", "morphometrics", "pipeline")
