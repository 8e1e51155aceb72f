import runpy
from pathlib import Path

import matplotlib.image

ROOT = Path(__file__).parents[2]


def test_the_script_draws_a_picture_like_the_one_in_the_readme(tmp_path):
    runpy.run_path(str(ROOT / "examples/regret_picture.py"))["main"](tmp_path / "regret.png")
    drawn = matplotlib.image.imread(tmp_path / "regret.png")
    # Another release of matplotlib may move the text a little.
    assert abs(drawn - matplotlib.image.imread(ROOT / "docs/images/regret.png")).mean() < 0.03
