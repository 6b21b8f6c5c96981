"""A cohort's HTML report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ...tissue import TissueModel
from ..html import render_page
from .charts import WIDTH, cohort_chart
from .methods import methods_text
from .summaries import Cohort
from .work import Failure, Result

_MOST_OPEN = 60  # a longer gallery starts folded


@dataclass(frozen=True)
class _Card:
    image: str
    patient: str
    overlay: str
    thumbnail: str
    shares: list[tuple[str, str, float]]  # each class that is present: its name, colour and share

    @property
    def name(self) -> str:
        return Path(self.image).name


def render_report(
    cohort: Cohort, outcomes: Sequence[Result | Failure], model: TissueModel, digest: str, group_by: str | None
) -> str:
    unfamiliar: list[_Card] = []
    by_class: dict[str | None, list[_Card]] = {name: [] for name in [*model.classes, None]}
    for row, result in zip(cohort.images.to_dict("records"), outcomes, strict=True):
        if isinstance(result, Result):
            shares = [(item.name, item.color, row.get(f"{item.name} share", 0)) for item in model.record.classes]
            patient = "" if pd.isna(row["patient"]) else row["patient"]
            card = _Card(
                row["image"], patient, row["overlay"], result.thumbnail, [each for each in shares if each[2] > 0]
            )
            (unfamiliar if result.verdict.unfamiliar else by_class[result.verdict.label]).append(card)
    galleries = [("Unlike the training images", unfamiliar)]
    galleries += [(name or "No tissue", cards) for name, cards in by_class.items()]
    rule = model.record.image_rule
    return render_page(
        "cohort.html",
        cohort=cohort,
        chart=cohort_chart(cohort, model, group_by),
        chart_title=f"By {group_by}" if group_by else "The whole cohort",
        chart_width=WIDTH,
        methods=methods_text(cohort, model, digest),
        classes=[
            (item, len(by_class[item.name]), cohort.patients["class"].eq(item.name).sum())
            for item in model.record.classes
        ],
        patients=cohort.patients.dropna(axis=1, how="all").round(3).replace({"complete": {True: "yes", False: "no"}}),
        positive=None if rule.name == "mean" else model.classes[rule.positive],
        galleries=[(title, cards, len(cards) <= _MOST_OPEN) for title, cards in galleries if cards],
        settings=pd.DataFrame(
            [
                ("SHA-256 of the model", digest),
                ("training pixel size (µm)", str(model.microns_per_pixel or "unknown")),
                *((name, str(value)) for name, value in model.settings if value is not None),
                *(
                    (name, "; ".join(map(str, value)) if isinstance(value, list) else str(value))
                    for name, value in model.measuring.sized(format_1=cohort.claims is None)
                    if value not in (None, [])
                ),
            ],
            columns=["setting", "value"],
        ),
    )
