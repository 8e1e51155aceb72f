"""The page that says whether a training table can be trusted."""

from collections.abc import Iterable, Sequence

from pnml._checks.record import TableCheck
from pnml._report import pictures
from pnml._report.page import MOST_LISTED_ROWS, render
from pnml._report.record import TrackRecord
from pnml._report.tally import Tally


def check_page(
    check: TableCheck,
    *,
    source: str,
    row_names: Sequence[str],
    row_heading: str,
    notes: Iterable[str] = (),
) -> str:
    """The HTML for a check of a table with a unique index. `row_names` has one for each row."""
    record = TrackRecord(check.left_out, check.y, check.target)
    classes = None if record.is_regression else check.left_out.classes
    results = check.left_out.to_frame()
    tally = Tally(classes)
    tally.add(results, row_names)

    suspects = check.suspects.head(MOST_LISTED_ROWS)
    names = [row_names[place] for place in results.index.get_indexer(suspects.index)]

    columns = check.columns
    if len(columns) > MOST_LISTED_ROWS:
        noted_first = columns.sort_values("note", key=lambda notes: notes == "", kind="stable")
        columns = noted_first.head(MOST_LISTED_ROWS)

    groups = list(check.coverage.index[:-1])
    groups = [f"{group.capitalize()} third" for group in groups] if classes is None else groups
    drawn = {
        "coverage": pictures.coverage(check.coverage, check.confidence_level, [*groups, "All rows"])
    }
    if classes is not None:
        drawn["rows"] = pictures.two_doubts(tally.sample, check.regret_threshold, len(classes))
    return render(
        "check.html",
        notes=notes,
        source=source,
        row_heading=row_heading,
        target=check.target,
        check=check,
        estimator=check.estimator,
        record=record,
        tally=tally,
        suspects=list(zip(names, suspects.itertuples(index=False), strict=True)),
        coverage=list(zip([*groups, "All rows"], check.coverage.itertuples(), strict=True)),
        columns=list(columns.itertuples()),
        pictures=drawn,
        most_groups=pictures.MOST_GROUPS,
    )
