"""Tables of audits, for a paper."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple

import pandas as pd

from ..progress import Progress
from ..tissue import Audit

type Described = Sequence[tuple[Mapping[str, object], Audit]]

CANNOT_TELL = "(cannot tell)"


def audit_table(audits: Described, *, progress: Progress | None = None) -> pd.DataFrame:
    """A row for each share and ratio of each audit, with its 95% interval and what it rests on.

    Parameters
    ----------
    audits
        Pairs of the first cells of an audit's rows, by column, and the audit.
    progress
        Reports and cancels.

    Examples
    --------
    >>> from napari_histolex.tissue import Prediction
    >>> import numpy as np
    >>> audit = Audit.draw(Prediction(np.float32([[[1, 0]]]), ["a", "b"], ["red", "blue"], 100, (100, 100)))
    >>> table = audit_table([({"image": "1.png"}, audit.answered(["a"] * 100))])
    >>> table[["image", "figure", "value"]].to_numpy().tolist()
    [['1.png', 'a share', 1.0], ['1.png', 'b share', 0.0], ['1.png', 'share that cannot be told', 0.0]]
    """
    rows, progress = [], progress or Progress()
    for done, (cells, audit) in enumerate(audits):
        progress.update(done / len(audits))
        figures = [(f"{name} share", *rest) for name, *rest in audit.estimate().itertuples(index=False)]
        figures += [*audit.ratios().itertuples(index=False), ("share that cannot be told", *astuple(audit.untold()))]
        basis = {
            "points answered": len(audit.answers),
            "points drawn": audit.n_points,
            "covers": "all of the area" if audit.glass else "all but the map's glass",
            "seed": audit.seed,
        }
        columns = ("figure", "value", "95% low", "95% high")
        rows += [{**cells, **dict(zip(columns, each, strict=True)), **basis} for each in figures]
    return pd.DataFrame(rows)


def answer_table(audits: Described) -> pd.DataFrame:
    """A row for each answered point, with its pixel's x and y.

    Parameters
    ----------
    audits
        As for `audit_table`.

    Examples
    --------
    >>> from napari_histolex.tissue import Prediction
    >>> import numpy as np
    >>> audit = Audit.draw(Prediction(np.float32([[[1, 0]]]), ["a", "b"], ["red", "blue"], 100, (100, 100)))
    >>> answer_table([({}, audit.answered(["a", None]))])["answer"].tolist()
    ['a', '(cannot tell)']
    """
    return pd.DataFrame(
        {**cells, "point": number, "x": x, "y": y, "answer": answer or CANNOT_TELL}
        for cells, audit in audits
        for number, ((y, x), answer) in enumerate(zip(audit.points.tolist(), audit.answers, strict=False), 1)
    )
