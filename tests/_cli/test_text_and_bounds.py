import numpy as np
import pytest

from pnml._files.tables import limits
from tests.reviews import GIBBERISH, reviews


@pytest.fixture
def review_files(pnml):
    X, y = reviews()
    table = X[:80].assign(stars=np.arange(80) % 5, score=y[:80])
    table[:70].to_csv("train.csv", index=False)
    table[70:].assign(review=[*table["review"][70:79], GIBBERISH]).to_csv("new.csv", index=False)


@pytest.mark.usefixtures("review_files")
def test_text_is_predicted_from_and_still_names_the_results(pnml):
    assert "text in 'review'" in pnml("fit train.csv --target score -o model.pnml").err
    results = pnml("predict model.pnml new.csv -o -").table
    assert results.iloc[-1]["review"] == GIBBERISH
    assert results.iloc[-1]["reason"] == "review is worded unlike the training texts"
    assert "characters" in pnml("check train.csv --target score --report page.html").out
    assert (
        "not predicting from 'review'" in pnml("fit train.csv --target score --C 1 -o c.pnml").err
    )


@pytest.mark.usefixtures("review_files")
def test_a_saved_model_needs_its_encoder_named_again(pnml, monkeypatch):
    def counter(name):
        return lambda texts: [[text.count(letter) for letter in name] for text in texts]

    monkeypatch.setattr("pnml._features.text.encoder._named", counter)
    pnml("fit train.csv --target score --encoder aeiou -o model.pnml")
    assert "in --encoder" in pnml("predict model.pnml new.csv", exits=2).err
    assert "other vectors" in pnml("predict model.pnml new.csv --encoder xyzwv", exits=2).err
    assert len(pnml("predict model.pnml new.csv --encoder aeiou -o -").table) == 10
    pnml("evaluate model.pnml new.csv --encoder aeiou")


def test_bounds_hold_the_results(pnml, train):
    train.assign(age=train["age"].fillna(50).clip(40, 70)).to_csv("ages.csv", index=False)
    results = pnml(
        "predict ages.csv ages.csv --target age --task regression --bounds 40,70 -o -"
    ).table
    assert (results["lower"].min(), results["upper"].max()) == (40, 70)
    for line, message in [
        ("--target age --task regression --bounds 45,", "lies outside them"),
        ("--target age --bounds 70,40", "give the least"),
        ("--target outcome --bounds 0,1", "--bounds is for regression"),
    ]:
        assert message in pnml(f"fit ages.csv {line} -o model.pnml", exits=2).err


@pytest.mark.usefixtures("review_files")
def test_too_much_free_text_is_refused_with_a_way_out(pnml, monkeypatch):
    monkeypatch.setattr(limits, "FREE_TEXT_BYTES", 500)
    message = pnml("fit train.csv --target score -o m.pnml", exits=2).err
    assert "column 'review': the free text comes to more than" in message
    pnml("fit train.csv --target score --drop review -o m.pnml")
