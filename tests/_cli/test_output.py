import sys

import pandas as pd
import pytest

from pnml._cli.output import SHOWN_ROWS, beside, deliver, show

RESULTS = pd.DataFrame(
    {
        "prediction": "transplant",
        "p_alive": 0.2,
        "p_dead": 0.1,
        "p_transplant": 0.7,
        "regret": 1.0,
        "set": "{alive, dead, transplant}",
        "verdict": ["unfamiliar", *["ok"] * (SHOWN_ROWS + 2)],
        "reason": ["[b]albumin is 35; training range 2.0 to 4.6", *[""] * (SHOWN_ROWS + 2)],
    },
    index=range(2, SHOWN_ROWS + 5),
)


@pytest.mark.parametrize("width", [80, 200])
def test_a_terminal_gets_whole_words_and_what_was_left_out(monkeypatch, capsys, width):
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    show(deliver([RESULTS[:7], RESULTS[7:]], None))
    out = capsys.readouterr().out
    for text in ["unfamiliar", "0.700", "3 more rows", *RESULTS.loc[2, ["set", "reason"]]]:
        assert text in out
    assert ("p_dead" in out) == (width == 200)


def test_an_id_with_the_name_of_a_result_gives_way():
    both = beside(pd.DataFrame({"set": "A"}, index=RESULTS.index), RESULTS)
    assert both.columns.tolist() == ["id_set", *RESULTS.columns]
