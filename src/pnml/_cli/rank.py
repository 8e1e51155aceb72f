"""`pnml rank`: which unlabelled rows are worth labelling next."""

from pathlib import Path

import pandas as pd

from pnml._cli import messages
from pnml._cli.model import model_and_source
from pnml._cli.options import Answering, Learning, Reading, ReadingNew
from pnml._cli.output import beside, deliver, show
from pnml._cli.paths import check_paths
from pnml._cli.scoring import as_fitted
from pnml._files.tables.new_rows import read_new
from pnml._files.tables.source import STANDARD_STREAM
from pnml._files.tables.writing import check_format


def rank_file(
    train: Path,
    new: Path,
    output: Path | None,
    top: int | None,
    learning: Learning,
    reading: Reading,
    reading_new: ReadingNew,
) -> None:
    check_paths([train, new], [output])
    if output is not None:
        check_format(output)
    model, source = model_and_source(train, new, learning, Answering(), reading, reading_new)
    if not model.gives_verdicts:
        raise ValueError(f"{train}: ranking needs a model from 'pnml fit'.")
    with read_new(source, model.schema, ids=reading.ids or (), held=True) as pool:
        blocks = list(pool.blocks)
    model.finish()
    with messages.progress("Ranking"):
        features = as_fitted(model, pd.concat(block.features for block in blocks))
        ranking = model.estimator.rank_for_labelling(features).iloc[:top]
    ids = pd.concat(block.ids for block in blocks).loc[ranking.index]
    ranking.insert(0, "rank", range(1, len(ranking) + 1))
    ranking.insert(1, "row", ranking.index)
    if (preview := deliver([beside(ids, ranking)], output)) is not None:
        show(preview)
    if output not in (None, STANDARD_STREAM):
        messages.say(f"Wrote {output}.")
