"""A program written against the first release keeps working. Only additions are allowed."""

import json

import pytest

from tests import interface

RELEASED = json.loads(interface.RECORD.read_text())


@pytest.fixture(scope="module")
def in_use():
    return interface.in_use()


def missing(released, present):
    """What each released entry has lost."""
    lost = {
        name: [item for item in items if item not in present[name]] if name in present else "all"
        for name, items in released.items()
    }
    return {name: items for name, items in lost.items() if items}


def breaks_calls(released, present):
    """Whether some call that the released parameters took is now refused, or means another."""
    names = {name for name, _, _ in released}
    kept = [each for each in present if each[0] in names]
    added = [each for each in present if each[0] not in names]
    optional = all(kind == "KEYWORD_ONLY" and default != "required" for _, kind, default in added)
    return kept != released or not optional


def test_only_an_optional_keyword_counts_as_an_addition():
    first, second = ["a", "POSITIONAL_OR_KEYWORD", "required"], ["b", "POSITIONAL_OR_KEYWORD", "1"]
    assert not breaks_calls([first, second], [first, second, ["c", "KEYWORD_ONLY", "None"]])
    for changed in (
        [first],
        [second, first],
        [first, ["b", "POSITIONAL_OR_KEYWORD", "2"]],
        [first, ["b", "KEYWORD_ONLY", "1"]],
        [first, ["c", "POSITIONAL_OR_KEYWORD", "0"], second],
        [first, second, ["c", "KEYWORD_ONLY", "required"]],
    ):
        assert breaks_calls([first, second], changed)


def test_every_function_class_and_method_takes_the_same_arguments():
    present = interface.signatures()
    broken = {
        name: present.get(name, "gone")
        for name, released in RELEASED["signatures"].items()
        if name not in present or breaks_calls(released, present[name])
    }
    assert broken == {}


def test_every_class_keeps_its_members_and_bases():
    assert missing(RELEASED["classes"], interface.classes()) == {}


def test_every_command_keeps_its_arguments_and_flags():
    released, present = RELEASED["command line"], interface.command_line()
    assert missing(released, present) == {}
    for name, traits in present.items():
        if " -" not in name:
            assert traits == released.get(name, traits), name
        elif name.split(" -")[0] in released:
            assert "required" not in traits or "required" in released.get(name, ()), name


def test_fitted_objects_and_results_keep_their_attributes(in_use):
    assert missing(RELEASED["attributes"], in_use["attributes"]) == {}


def test_new_columns_come_after_the_released_ones(in_use):
    released = RELEASED["columns"]
    assert {name: in_use["columns"][name][: len(released[name])] for name in released} == released
