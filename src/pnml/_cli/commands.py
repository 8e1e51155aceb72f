"""The commands and their arguments. Each imports its work when run, so that --help is instant."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pnml._cli.exits import exit_codes
from pnml._cli.options import Answering, Learning, Reading, ReadingNew, with_groups

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_TABLE = "CSV, TSV, xlsx or Parquet, or - for standard input."
Train = Annotated[Path, Argument(metavar="TRAIN", help=f"Rows with known answers: {_TABLE}")]
TrainOrModel = Annotated[
    Path, Argument(metavar="TRAIN", help="Rows with known answers, or a model from 'pnml fit'.")
]
New = Annotated[Path, Argument(metavar="NEW", help=f"Rows without answers: {_TABLE}")]
Results = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write .csv, .tsv, .xlsx or .parquet."),
]
Report = Annotated[
    Path | None, Option(metavar="PAGE.html", help="Also write a page for people to read.")
]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pnml {version('pnml')}")
        raise typer.Exit


@app.callback()
def pnml(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Predictions from a table, each with its regret: how far the training rows leave it open.

    Start with 'pnml demo', then 'pnml check' on your own table.
    """


@app.command()
@exit_codes()
def demo() -> None:
    """Show on a real table how regret exposes a unit error."""
    from pnml._cli.demo import show_demo

    show_demo()


@app.command()
@exit_codes()
@with_groups
def check(
    train: Train,
    *,
    report: Report = None,
    learning: Learning,
    answering: Answering,
    reading: Reading,
) -> None:
    """Say whether predictions from this table can be trusted.

    Example: pnml check patients.xlsx --target outcome --report check.html
    """
    from pnml._cli.check import check_file

    check_file(train, report, learning, answering, reading)


@app.command()
@exit_codes()
@with_groups
def predict(
    train: TrainOrModel,
    new: New,
    *,
    output: Results = None,
    report: Report = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Score Parquet on this Dask cluster.")
    ] = None,
    learning: Learning,
    answering: Answering,
    reading: Reading,
    reading_new: ReadingNew,
) -> None:
    """Give each new row a prediction, its regret and a verdict.

    Example: pnml predict patients.xlsx new.csv --target outcome -o results.xlsx
    """
    from pnml._cli.predict import predict_file

    predict_file(train, new, output, report, scheduler, learning, answering, reading, reading_new)


@app.command()
@exit_codes()
@with_groups
def fit(
    train: Train,
    *,
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL.pnml", help="Where to save the model.")
    ],
    learning: Learning,
    answering: Answering,
    reading: Reading,
) -> None:
    """Fit and save a model. The file contains the training rows.

    Example: pnml fit patients.xlsx --target outcome -o model.pnml
    """
    from pnml._cli.model import fit_and_save

    fit_and_save(train, output, learning, answering, reading)


@app.command()
@exit_codes()
@with_groups
def evaluate(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model from 'pnml fit'.")],
    labelled: Annotated[
        Path, Argument(metavar="LABELLED", help=f"Other rows with known answers: {_TABLE}")
    ],
    *,
    by: Annotated[
        str | None, Option(metavar="COL", help="Also score each subgroup of this column.")
    ] = None,
    group: Annotated[
        str | None,
        Option(metavar="COL", help="Rows that share it are not independent. Default: the model's."),
    ] = None,
    target: Annotated[
        str | None, Option(metavar="COL", help="The true answers. Default: as in training.")
    ] = None,
    encoder: Annotated[
        str | None, Option(metavar="MODEL", help="The sentence encoder that the fit had, if any.")
    ] = None,
    output: Results = None,
    report: Report = None,
    answering: Answering,
    reading: Reading,
) -> None:
    """Score a saved model on rows that it has not seen, with confidence intervals.

    Example: pnml evaluate model.pnml next_year.xlsx --by site --report scores.html
    """
    from pnml._cli.evaluate import evaluate_file

    evaluate_file(model, labelled, output, report, target, by, group, encoder, answering, reading)


@app.command()
@exit_codes()
@with_groups
def rank(
    train: TrainOrModel,
    new: New,
    *,
    output: Results = None,
    top: Annotated[
        int | None, Option(metavar="N", min=1, help="Keep only the best N rows.")
    ] = None,
    learning: Learning,
    reading: Reading,
    reading_new: ReadingNew,
) -> None:
    """Order unlabelled rows by what is worth labelling next.

    Example: pnml rank labelled.csv unlabelled.csv --target outcome --top 20
    """
    from pnml._cli.rank import rank_file

    rank_file(train, new, output, top, learning, reading, reading_new)


@app.command()
@exit_codes()
def reproduce(
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Where to put the figures.")
    ] = Path("pnml-figures"),
    only: Annotated[
        list[str] | None, Option(metavar="NAME", help="Draw just this figure. Repeatable.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="Seed of the simulations.")] = 0,
) -> None:
    """Redraw the papers' figures, with their numbers."""
    from pnml._cli.reproduce import draw_figures

    draw_figures(output, only or [], seed)
