"""The tissue classifier that the docks, the command line and Python share."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..base.errors import HistolexError
from ..base.files import PathLike
from ..base.names import name_key
from ..base.parallel import serial_blas
from ..progress import Progress
from ..study import Example, Image, Study, Window, as_image, read_study
from ..study.windows import grid_shape
from .decision import stated_rule
from .features.source import FeatureStore
from .features.weights import fetch_encoder
from .fingerprints import fingerprints
from .fitting import RULES, check_study, fit, labelled, training_set
from .glass import find_glass
from .grid import Grid
from .measure.settings import MeasureSettings
from .model_file import ArrayReader, ModelRecord, read_model, write_model
from .prediction import Prediction
from .resolution import alike, check_size, step_for, usual_pixel_size
from .rules.protocol import Layout, Rule
from .settings import Settings
from .thresholds import THRESHOLD_FOLDS, image_rule_for


@dataclass(frozen=True, eq=False, repr=False)
class TissueModel:
    """Classifies the tissue in histology images with dictionaries learned by DFDL. Begin with `train` or `load`.

    Attributes
    ----------
    classes, colors
        The classes' names and colours, in the order of the probabilities.
    settings, measuring
        How it was trained, and how its maps are measured.

    References
    ----------
    Vu et al., "DFDL: Discriminative feature-oriented dictionary learning for histopathological image classification".

    Examples
    --------
    >>> import numpy as np
    >>> image = np.random.default_rng(0).integers(60, 200, (96, 192, 3), dtype=np.uint8)
    >>> image[:, 96:] = image[:1, 96:]
    >>> model = TissueModel.train([image[:, :96], image[:, 96:]], ["speckled", "striped"])
    >>> model.predict(image[:, 120:]).label
    'striped'
    """

    record: ModelRecord
    rule: Rule

    def __repr__(self) -> str:
        return f"<TissueModel, {self.settings.rule} rule, classes {self.classes}>"

    @property
    def classes(self) -> list[str]:
        return [item.name for item in self.record.classes]

    @property
    def colors(self) -> list[str]:
        return [item.color for item in self.record.classes]

    @property
    def settings(self) -> Settings:
        return self.record.settings

    @property
    def measuring(self) -> MeasureSettings:
        return self.record.measuring

    @property
    def microns_per_pixel(self) -> float | None:
        """The pixel size of the training images, where they stated one."""
        return self.record.microns_per_pixel

    @property
    def objective(self) -> dict[str, list[float]]:
        """DFDL's objective at each iteration, for each dictionary."""
        return self.record.objective

    @property
    def layout(self) -> Layout:
        return self.rule.layout(self.settings)

    @classmethod
    def train(
        cls,
        study: Any,
        labels: Any = None,
        *,
        classes: Sequence[str] | None = None,
        patients: Sequence[str] | None = None,
        microns_per_pixel: float | None = None,
        settings: Settings | None = None,
        store: FeatureStore | None = None,
        progress: Progress | None = None,
        **changes: Any,
    ) -> TissueModel:
        """Train on a study table, a `Study`, or images with their `labels`.

        Parameters
        ----------
        study
            The path of a study table, a `Study`, or a list of images (arrays or paths).
        labels, classes, patients
            With images: for each a class name, a list of regions or an integer mask in which 0 is unlabelled; the names
            of mask values 1, 2 and so on; and each image's patient.
        microns_per_pixel
            The pixel size of the images that state none.
        settings, **changes
            A `Settings`, and any of its fields by name, such as `rule` and `seed`. An `encoder` that is given by name
            here is downloaded if need be; one in `settings` never is.
        store
            Keeps the pooled rule's features for `predict` and `refit`.
        progress
            Reports and cancels.
        """
        settings, progress = (settings or Settings()).changed(**changes), progress or Progress()
        if labels is not None:
            study = Study.from_arrays(study, labels, classes=classes, patients=patients)
        elif isinstance(study, str | os.PathLike):
            study = read_study(study)
        elif not isinstance(study, Study):
            raise HistolexError("The images came without labels; give a class, regions or a mask for each.")
        stated = labelled(study)
        study = stated.assuming(microns_per_pixel)
        check_study(study, settings)
        if settings.encoder and "encoder" in changes:
            fetch_encoder(settings.encoder, progress.part(0, 0))
        with serial_blas():
            prints = fingerprints(stated.examples, progress.part(0, 0.03, "Reading images"))
            split = THRESHOLD_FOLDS / (THRESHOLD_FOLDS + 1.5) if settings.learns_threshold else 0.03
            image_rule = image_rule_for(
                study, prints, settings, lambda *parts: cls(*parts).predict, progress.part(0.03, split)
            )
            model = cls(*fit(study, prints, settings, image_rule, progress.part(split, 1), store))
        progress.update(1, "Trained")
        return model

    def refit(
        self, study: Study, *, store: FeatureStore | None = None, progress: Progress | None = None
    ) -> TissueModel:
        """A model for changed labels. It keeps the pooled rule's dictionaries, and fits the rest again.

        With other classes or pixel sizes, the residual rule, a learned threshold or format 1, it is trained anew.

        Parameters
        ----------
        study
            All the labels, old and new.
        store
            Has the features from `train` or `predict`, or keeps them.
        progress
            Reports and cancels.

        Examples
        --------
        >>> images = np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), dtype=np.uint8)
        >>> TissueModel.train(images, ["a", "b"]).refit(Study.from_arrays(images, ["b", "a"])).classes
        ['a', 'b']
        """
        study, settings, progress = labelled(study), self.settings, progress or Progress()
        names = [item.name for item in study.labelled_classes]
        new = [name for name in names if name_key(name) not in map(name_key, self.classes)]
        gone = [name_key(name) for name in self.classes if name_key(name) not in map(name_key, names)]
        if len(new) == 1 and gone == [name_key(settings.positive_class or "")]:  # it was renamed
            settings = settings.changed(positive_class=new[0])
        size, own = usual_pixel_size([example.image for example in study.examples], settings), self.microns_per_pixel
        same_size = size is None or (own is not None and alike(size, own))
        if names == self.classes and same_size and self.rule.refits and not settings.learns_threshold:
            with serial_blas():
                prints = fingerprints(study.examples, progress.quiet())
                if not self.record.provenance.had_other_sizes(prints):
                    parts = fit(
                        study, prints, settings, self.record.image_rule, progress, store, self.record, self.rule
                    )
                    return TissueModel(*parts).measuring_like(self)
        return self.train(study, settings=settings, store=store, progress=progress).measuring_like(self)

    def with_measuring(self, settings: MeasureSettings | None = None, **changes: Any) -> TissueModel:
        """The same model, whose predictions are measured in another way. The settings are saved with it.

        Parameters
        ----------
        settings, **changes
            A `MeasureSettings` in place of the present ones, and any of its fields by name.

        Examples
        --------
        >>> images = np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), dtype=np.uint8)
        >>> TissueModel.train(images, ["a", "b"]).with_measuring(ratios=["a / (a + b)"]).measuring.ratios
        ['a / (a + b)']
        """
        (settings := (settings or self.measuring).changed(**changes)).check(self.classes)
        return replace(self, record=self.record.model_copy(update={"measuring": settings}))

    def with_claims_from(self, study: Study, progress: Progress | None = None) -> TissueModel:
        """A model of format 1, told by a study's labels which classes own empty space. Any other knows already.

        Parameters
        ----------
        study
            The labels that it learned from.
        progress
            Reports and cancels the reading of the labelled tissue.

        Examples
        --------
        >>> study = Study.from_arrays(np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), np.uint8), ["a", "b"])
        >>> TissueModel.train(study).with_claims_from(study).record.claims
        (False, False)
        """
        if self.record.claims is not None or not (study := labelled(study)).examples:
            return self
        rng, size = np.random.default_rng(self.settings.seed), self.microns_per_pixel
        data = training_set(study, [], self.classes, self.settings, size, rng, progress or Progress())
        claims = replace(data, glass_class=self.record.glass_class).claims
        return replace(self, record=self.record.model_copy(update={"claims": claims}))

    def measuring_like(self, other: TissueModel) -> TissueModel:
        """This model with another's measuring settings, less those about classes that this one lacks."""
        own = {name_key(name): name for name in self.classes}
        names = {name: own[name_key(name)] for name in other.classes if name_key(name) in own}
        settings = other.measuring.carried(other.classes, names)
        return self.with_measuring(settings, **({} if any(settings.counted(self.classes)) else {"not_counted": []}))

    def renamed(self, names: Mapping[str, str]) -> TissueModel:
        """The same model with other names for some of its classes.

        Parameters
        ----------
        names
            The new name for each old one. Names that the model does not have are passed over.

        Examples
        --------
        >>> images = np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), dtype=np.uint8)
        >>> TissueModel.train(images, ["a", "b"]).renamed({"a": "tumour"}).classes
        ['tumour', 'b']
        """
        classes = [replace(item, name=names.get(item.name, item.name)) for item in self.record.classes]
        if len({name_key(item.name) for item in classes}) < len(classes):
            raise HistolexError("Two of the model's classes would share a name; to merge them, train again.")
        new = {name_key(old): item.name for old, item in zip(self.classes, classes, strict=True)}
        positive = self.settings.positive_class

        def curve(title: str) -> str:
            name, comma, scale = title.rpartition(", ") if title not in self.classes else (title, "", "")
            return names.get(name, name) + comma + scale

        changes = {
            "classes": classes,
            "settings": self.settings.changed(positive_class=positive and new.get(name_key(positive), positive)),
            "measuring": self.measuring.carried(self.classes, {old: names.get(old, old) for old in self.classes}),
            "objective": dict(sorted((curve(title), values) for title, values in self.objective.items())),
        }
        return replace(self, record=self.record.model_copy(update=changes))

    def learned_only_from(self, study: Study, progress: Progress | None = None) -> bool:
        """Whether the study has every image and class that the model learned from. A refit forgets any others.

        Parameters
        ----------
        study
            Its images must be the same pixel for pixel; their labels may have changed.
        progress
            Cancels the reading of the images.

        Examples
        --------
        >>> study = Study.from_arrays(np.random.default_rng(0).integers(0, 200, (3, 32, 32, 3), np.uint8), list("abb"))
        >>> TissueModel.train(study).learned_only_from(study.subset([0, 1]))
        False
        """
        if not set(self.classes) <= {each.name for each in study.labelled_classes}:
            return False
        return self.record.provenance.is_within(fingerprints(study.examples, (progress or Progress()).quiet()))

    def predict(
        self,
        image: Any,
        *,
        microns_per_pixel: float | None = None,
        within: Window | None = None,
        store: FeatureStore | None = None,
        progress: Progress | None = None,
        on_part: Callable[[Prediction], object] | None = None,
    ) -> Prediction:
        """Classify an image.

        Parameters
        ----------
        image
            A path, an array or an `Image`.
        microns_per_pixel
            Overrides what the image's file states.
        within
            Classify only this window of pixels, and leave the rest unclassified.
        store
            Keeps the pooled rule's features, or has them already.
        on_part
            Called now and then with the result so far, whose arrays go on being filled in.
        progress
            Reports and cancels.
        """
        image, progress = as_image(image, microns_per_pixel=microns_per_pixel), progress or Progress()
        rule, step, (side, margin, subdivision) = self.rule, self.step_for(image), self.layout
        wanted = cells = Window.whole(grid_shape(image.shape_at(step), side))
        if within:
            wanted = within.in_cells(side * step).clipped(cells.shape)
            if min(wanted.shape) <= 0:
                raise HistolexError(f"{image.title} has no pixels in the chosen window; choose a part of the image.")
            cells = wanted.grown(margin).clipped(cells.shape)
        glass = self.find_glass(image, progress.part(0, 0.05, "Finding tissue"), cells)
        grid = Grid(image, step, side, subdivision, len(self.classes), rule.n_traits, cells, wanted, glass)
        if self.record.glass_class is not None:
            grid.give_glass_to(self.record.glass_class)
        result = Prediction(
            grid.probabilities,
            self.classes,
            self.colors,
            side * step / grid.subdivision,
            image.shape[:2],
            image.microns_per_pixel,
            self.record.image_rule,
            grid.novelty if rule.n_traits else None,
            self.scale_assumption(image),
            grid.subdivision,
            grid.appearance if rule.n_traits else None,
            fine=grid.fine,
            clear=grid.clear,
            claims=self.record.claims,
            measuring=self.measuring,
            training_microns=self.microns_per_pixel,
        )
        for _ in rule.classify(grid, progress.part(0.05, 1, "Classifying"), store):
            if on_part:
                on_part(replace(result))
        progress.update(1, "Classified")
        return result.as_read_from(image)

    def scale_assumption(self, image: Image) -> str:
        """In words, what is assumed for want of a pixel size. Empty where both are known."""
        if self.microns_per_pixel is None:
            return "The model has no pixel size, so the image was assumed to have the training images' magnification."
        if image.microns_per_pixel is None:
            return f"The image has no pixel size, so the training images' {self.microns_per_pixel:.3g} µm was assumed."
        return ""

    def step_for(self, image: Image) -> float:
        """The factor by which the image is shrunk to the working resolution."""
        return step_for(image, self.settings, self.microns_per_pixel)

    def find_glass(self, image: Image, progress: Progress | None = None, cells: Window | None = None) -> np.ndarray:
        """Which of the rule's cells, or of the window `cells`, are glass."""
        step, cell = self.step_for(image), self.layout.cell
        check_size(image, step, cell)
        return find_glass(image, step, cell, image.microns_per_pixel or self.microns_per_pixel, progress, cells)

    def with_image_rule(
        self, name: str, positive_class: str | None = None, threshold: float | None = None
    ) -> TissueModel:
        """The same model with another rule for the class of a whole image.

        Parameters
        ----------
        name
            `mean`, or `proportion` or `cluster`, which need both other arguments.
        positive_class, threshold
            The class to look for, and its share of the tissue or its patches in one cluster that make an image
            positive.

        Examples
        --------
        >>> images = np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), dtype=np.uint8)
        >>> TissueModel.train(images, ["a", "b"]).with_image_rule("proportion", "b", 0.1).settings.threshold
        0.1
        """
        settings = self.settings.changed(image_rule=name, positive_class=positive_class, threshold=threshold)
        if settings.learns_threshold:
            raise HistolexError(f"The {name} rule has no threshold; give one, or train with this rule to learn it.")
        changes = {"settings": settings, "image_rule": stated_rule(settings, self.classes)}
        return replace(self, record=self.record.model_copy(update=changes))

    @classmethod
    def context(cls, settings: Settings, image: Image, microns_per_pixel: float | None = None) -> float:
        """How far, in the image's pixels, the tissue can lie that shapes a cell's result."""
        cell, margin, _ = RULES[settings.rule].layout(settings)
        return (margin + 1) * cell * step_for(image, settings, microns_per_pixel or image.microns_per_pixel)

    def has_seen(self, example: Example) -> Literal["image", "patient"] | None:
        """Whether training had this picture, in any encoding, or, failing that, its patient."""
        return self.record.provenance.has_seen(example)

    def atom_images(self) -> dict[str, np.ndarray]:
        """Each class's atoms as (n, side, side, 3) bytes, each stretched to full contrast.

        Examples
        --------
        >>> images = np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), dtype=np.uint8)
        >>> list(TissueModel.train(images, ["a", "b"]).atom_images())
        ['a', 'b']
        """
        images = {}
        for name, atoms in zip(self.classes, self.rule.atom_images(), strict=True):
            lifted = atoms - atoms.min(axis=(1, 2, 3), keepdims=True)
            images[name] = (255 * lifted / lifted.max(axis=(1, 2, 3), keepdims=True).clip(min=1e-9)).astype(np.uint8)
        return images

    def save(self, path: PathLike) -> None:
        """Write the model.

        Parameters
        ----------
        path
            An earlier file there stays whole until the new one is.

        Examples
        --------
        >>> images = np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), dtype=np.uint8)
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     TissueModel.train(images, ["a", "b"]).save(f"{folder}/model.histolex")
        """
        write_model(path, self.record, self.rule.arrays())

    @classmethod
    def load(cls, path: PathLike, *, encoder: PathLike | None = None) -> TissueModel:
        """Open a model file. That downloads nothing and runs nothing, even where the model has an encoder.

        Parameters
        ----------
        path
            The file that `save` wrote.
        encoder
            Where the model's encoder is on this machine, if not where it was. It must have the same weights.

        Examples
        --------
        >>> images = np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), dtype=np.uint8)
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     TissueModel.train(images, ["a", "b"]).save(f"{folder}/model.histolex")
        ...     TissueModel.load(f"{folder}/model.histolex").classes
        ['a', 'b']
        """

        def load(read: ArrayReader, record: ModelRecord) -> TissueModel:
            if encoder and record.encoder:
                record = record.model_copy(update={"settings": record.settings.changed(encoder=str(encoder))})
            return cls(record, RULES[record.settings.rule].load(read, record))

        return read_model(path, load)


def warm_up(progress: Progress | None = None) -> None:
    """Compile the default rule's kernels, or load them from the cache, so that the first real run does not wait.

    Parameters
    ----------
    progress
        Reports and cancels.

    Examples
    --------
    >>> warm_up()
    """
    images = list(np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), dtype=np.uint8))
    model = TissueModel.train(images, [np.full((32, 32), n) for n in (1, 2)], max_iter=2, progress=progress)
    model.predict(images[0], progress=progress).prepare(progress)
