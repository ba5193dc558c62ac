"""Build GPWarp.zip: the module, with the library and the example copied in.

python slicer_module/build_zip.py [dist/GPWarp.zip]
"""

import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# Where each folder of the repository goes. GPWarp/CMakeLists.txt stages the same.
FOLDERS = {
    "slicer_module/GPWarp": "GPWarp",
    "itk_transforms": "GPWarp/itk_transforms",
    "data": "GPWarp/itk_transforms/data",
}
LEFT_OUT = {"__pycache__", "CMakeLists.txt", "cli"}


def build(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.write(ROOT / "LICENSE", "GPWarp/LICENSE")
        for source, target in FOLDERS.items():
            for file in sorted((ROOT / source).rglob("*")):
                name = file.relative_to(ROOT / source)
                if file.is_file() and LEFT_OUT.isdisjoint(name.parts):
                    archive.write(file, target / name)


if __name__ == "__main__":
    output = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "dist" / "GPWarp.zip"
    build(output)
    print(output)
