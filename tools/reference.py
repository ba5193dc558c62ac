"""Write docs/reference.md from the docstrings of the public names: python -m tools.reference"""

import ast
import dataclasses
import inspect
import re
import sys
import textwrap
import typing
from pathlib import Path

import itk_transforms as gpw

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"

TOPICS = {  # A name goes under the first topic that one of its module's prefixes names.
    "Register and fit": ("images.registration", "images.refine", "points.fit", "points.unordered"),
    "Many images": ("images.groups",),
    "Transforms": ("points.mapping", "points.transforms", "images.transform", "points.findings"),
    "Warp and carry": (
        *("images.resample", "images.field"),
        *("workflows.apply", "workflows.large", "workflows.carry", "workflows.dose_sum"),
    ),
    "Judge": ("images.trust", "images.evaluation", "images.diagnosis", "report"),
    "Whole jobs": ("workflows.register", "workflows.check", "workflows.batch"),
    "Read and write": ("files", "inputs.registered", "workflows"),
    "Linear maps": ("points.robust",),
    "Images and points": ("inputs", "points"),
    "Errors": ("errors",),
}
MEMBERS = {  # What programs may rely on. A class's other methods serve the package itself.
    "Transform": "__call__ inverse jacobian inverted save load to_json from_json",
    "Mapping": "std uncertainty matrix fixed moving labels trusted automatic noise inliers "
    "leave_one_out swaps notes",
    "GaussianProcessTransform": "TransformPoint GetInverse to_itk",
    "Grid": "of around to_physical to_index contains points image pixel_size units",
    "Landmarks": "placed names",
    "Finding": "serious",
    "Evaluation": "jacobian consistency disagreement diagnosis summary to_json",
    "Diagnosis": "text",
}
CONSTRUCTED = {"Affine", "GaussianProcessTransform", "Grid", "Landmarks"}  # Others are results.
ALIASES = {
    "ArrayLike": "anything that numpy turns into an array",
    "Floats": "a numpy array of floats",
    "Ints": "a numpy array of integers",
    "Bools": "a numpy array of booleans",
    "TransformLike": "a `Transform`, or one of SimpleITK's",
    "Transforms": "a `TransformLike` or its file, or a list of those from fixed to moving",
    "ImageLike": "a path, a numpy array, or an image of SimpleITK, nibabel, ANTs or itk",
    "Labels": "a label image, a dictionary from names to masks, or the path of DICOM structures",
    "Spacing": 'a number, one for each axis with x first, or those under "fixed" and "moving"',
    "Name": "a file's path",
    "Progress": "a function that is called with the fraction done, and may raise to cancel",
}
OPENING = """# Reference

The public names of `import itk_transforms as gpw`. `python -m tools.reference` writes this page
from their docstrings.

Points are in ITK's physical space (LPS), and a transform goes from fixed to moving. Lengths are
physical: mm in a scan, and pixels in a picture with no DPI tag. Bad input raises `ValueError` or
`OSError`. In the examples, `np` is numpy and `sitk` is SimpleITK.
"""
WIDTH = 100


def definition(thing):
    """The syntax tree of a function, method, property or class, with its literals spelled out."""
    thing = inspect.unwrap(getattr(thing, "fget", None) or getattr(thing, "func", thing))
    names = vars(sys.modules[thing.__module__])

    class Literals(ast.NodeTransformer):
        def visit_Name(self, node):
            if typing.get_origin(names.get(node.id)) is not typing.Literal:
                return node
            return ast.parse(f"Literal{list(typing.get_args(names[node.id]))}", mode="eval").body

    return Literals().visit(ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0])


def signature(name, node):
    """A function's signature without `self`, on one line if it fits."""
    arguments = node.args
    arguments.args = [each for each in arguments.args if each.arg not in ("self", "cls")]
    listed = re.sub(r"(?<=\S)=", " = ", ast.unparse(arguments))
    returns = ast.unparse(node.returns)
    ending = ")" if returns == "None" else f") -> {returns}"
    if len(name + listed + ending) >= WIDTH:
        each = re.split(r", (?=\*|\w+: )", listed)
        listed = "".join(f"\n    {argument}," for argument in each) + "\n"
    return f"{name}({listed}{ending}".replace("'", '"')


def fields(cls):
    """The annotated fields of a dataclass that have only public types."""
    nodes = [node for node in definition(cls).body if isinstance(node, ast.AnnAssign)]
    return [node for node in nodes if cls is not gpw.Mapping or not private_types(node)]


def private_types(node):
    """The names in a definition's annotations that a reader of the reference cannot look up."""
    declared = ast.walk(getattr(node, "args", node))
    annotations = [getattr(each, "annotation", None) for each in declared]
    annotations.append(getattr(node, "returns", None))
    walked = [each for annotation in filter(None, annotations) for each in ast.walk(annotation)]
    known = {*gpw.__all__, *ALIASES, *typing.__all__}
    names = {each.id for each in walked if isinstance(each, ast.Name)}
    return {name for name in names - known if name[0].isupper()}


def members(name):
    return {each: getattr(getattr(gpw, name), each) for each in MEMBERS.get(name, "").split()}


def prose(docstring):
    """A docstring in Markdown: its sections become lists, and its doctest a block."""
    paragraphs = []
    for paragraph in docstring.split("\n\n"):
        title, _, body = paragraph.partition(":\n")
        if paragraph.startswith(">>>"):
            paragraphs.append(f"```pycon\n{paragraph}\n```")
        elif title in ("Args", "Attributes"):
            entries = (each.partition(": ") for each in re.split(r"\n {4}(?=\w)", body.strip()))
            items = [
                f"- `{names.replace(', ', '`, `')}`: {' '.join(text.split())}"
                for names, _, text in entries
            ]
            paragraphs.append("\n".join(items))
        else:
            paragraphs.append(" ".join(paragraph.split()))
    return "\n\n".join(paragraphs)


def heading(name, thing):
    """How a function is called, how a class is made, or what a result holds."""
    node = definition(thing)
    if not inspect.isclass(thing):
        return signature(name, node)
    bases = [base.__name__ for base in thing.__mro__[1:] if base.__name__ in gpw.__all__]
    if not dataclasses.is_dataclass(thing):
        made = name in CONSTRUCTED
        return signature(name, definition(thing.__init__)) if made else f"class {name}"
    lines = [ast.unparse(each).replace("'", '"') for each in fields(thing)]
    if name not in CONSTRUCTED:  # Defaults matter only to someone who makes one.
        lines = [line.partition(" = ")[0] for line in lines]
    return "\n    ".join([f"class {name}({bases[0]}):" if bases else f"class {name}:", *lines])


def entry(name):
    thing = getattr(gpw, name)
    parts = [f"### {name}", f"```text\n{heading(name, thing)}\n```", prose(inspect.getdoc(thing))]
    rows = []
    for each, member in members(name).items():
        node = definition(member)
        use = signature(each, node) if callable(member) else f"{each}: {ast.unparse(node.returns)}"
        use = " ".join(use.split())
        rows.append(f"- `{use}`. {' '.join(inspect.getdoc(member).split())}")
    if rows:
        parts += ["Members:", "\n".join(rows)]
    return "\n\n".join(parts)


def reference():
    topics = {topic: [] for topic in TOPICS}
    for name in sorted(gpw.__all__, key=lambda name: (name[0].isupper(), name)):
        module = getattr(gpw, name).__module__.removeprefix("itk_transforms.")
        topics[next(topic for topic in TOPICS if module.startswith(TOPICS[topic]))].append(name)
    contents = [
        f"| {topic} | {', '.join(f'[{name}](#{name.lower()})' for name in names)} |"
        for topic, names in topics.items()
    ]
    aliases = [f"| `{name}` | {meaning} |" for name, meaning in ALIASES.items()]
    parts = [
        OPENING.strip(),
        "\n".join(["| topic | names |", "|---|---|", *contents]),
        "\n".join(["| in signatures | means |", "|---|---|", *aliases]),
    ]
    for topic, names in topics.items():
        parts += [f"## {topic}", *map(entry, names)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
