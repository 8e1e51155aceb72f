"""Redraw the manual's pictures: python docs/pictures.py [PAGE ...]

A page's examples draw its pictures, so they cannot disagree with its text.
"""

import contextlib
import re
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).resolve().parent


def draw(page):
    text = page.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        with plt.rc_context({"savefig.dpi": 130}):
            exec("".join(re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)), {})
        for picture in Path().glob("*.png"):
            if f"images/{picture.name})" in text:
                small = Image.open(picture).convert("RGB").quantize(128)
                small.save(DOCS / "images" / picture.name, optimize=True)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or DOCS.glob("**/*.md")):
        if ".savefig(" in path.read_text(encoding="utf-8"):
            draw(path.resolve())
