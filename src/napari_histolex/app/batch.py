"""A cohort run and the form that describes it. The run goes on when its dock is closed."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from psygnal import Signal

from ..base.errors import HistolexError
from ..progress import Progress
from ..study.table import pixel_size
from .results import Results
from .scheduler import Jobs
from .training import load_model

if TYPE_CHECKING:
    from ..reports.cohort import Cohort


class Batch:
    #: `inputs` or `cohort` is new.
    changed = Signal()

    def __init__(self, results: Results, jobs: Jobs) -> None:
        self._results, self.jobs = results, jobs
        self.inputs: list[Path] = []
        self.typed = dict.fromkeys(("model", "output", "pixel size", "scheduler"), "")
        self.cohort: Cohort | None = None

    def set_inputs(self, paths: Iterable[Path]) -> None:
        self.inputs = list(dict.fromkeys(paths))
        self.changed.emit()

    def run(self) -> None:
        """The model in use serves where no model file is named."""
        current = self._results.trained.model if self._results.trained else None
        inputs, typed = self.inputs, {name: text.strip() for name, text in self.typed.items()}

        def work(progress: Progress) -> Cohort:
            from ..reports.cohort import find_cases, predict_cohort

            if not inputs:
                raise HistolexError("There is nothing to classify; add images, a folder or a study table.")
            model = load_model(Path(typed["model"]).expanduser()) if typed["model"] else current
            if model is None:
                raise HistolexError("There is no model; train one, or choose a model file.")
            if not typed["output"]:
                raise HistolexError("The results need a folder; choose one.")
            return predict_cohort(
                model,
                find_cases(inputs),
                Path(typed["output"]).expanduser().absolute(),
                microns_per_pixel=pixel_size(typed["pixel size"]),
                scheduler=typed["scheduler"],
                progress=progress,
            )

        self._set_cohort(None)
        self.jobs.start("Finding the images", work, self._set_cohort)

    def _set_cohort(self, cohort: Cohort | None) -> None:
        self.cohort = cohort
        if cohort:
            self.jobs.report(f"{cohort.headline}.", failed=bool(cohort.errors))
        self.changed.emit()
