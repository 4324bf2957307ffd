"""Principal component analysis of descriptors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vbow import _compute
from vbow._bags.blocks import Block, Places, Source, with_shrinkage
from vbow._bags.sequence import Bags, check_width
from vbow._checks import check_flag, check_integer, check_real
from vbow._compute.threads import spans
from vbow._vocabulary.base import SampleLearner

_MIN_VARIANCE = 1e-6  # of the first component's; whitening a smaller one would amplify rounding


@dataclass(frozen=True, eq=False)
class ProjectedSource(Source):
    inner: Source
    panels: np.ndarray
    n_components: int
    position_weight: float

    @property
    def width(self) -> int:
        return self.n_components + (2 if self.position_weight else 0)

    def blocks(self, item: Any) -> Sequence[Block]:
        blocks = self.inner.blocks(item)
        if any(map(len, blocks)):
            check_width(blocks[0].width, self.panels.shape[1] - 1, "DescriptorPCA")
        projected = [ProjectedBlock(self, block, block.image_shape, self.width) for block in blocks]
        return with_shrinkage(projected, blocks[0].shrinkage)

    def describe(self) -> str:
        return f"{self.inner.describe()} after PCA"


@dataclass(eq=False)
class ProjectedBlock(Block):
    source: ProjectedSource
    inner: Block
    image_shape: Any
    width: int

    def __len__(self) -> int:
        return len(self.inner)

    def take(self, indices: np.ndarray) -> Block:
        return replace(self, inner=self.inner.take(indices))

    def descriptors(self) -> np.ndarray:
        if not len(self):
            return np.empty((0, self.width), np.float32)
        projected = _compute.products.affine(
            self.inner.descriptors(), self.source.panels, self.source.n_components, self.width
        )
        if weight := self.source.position_weight:
            positions = self.positions("DescriptorPCA with a position_weight")
            _compute.grid.append_positions(
                projected, positions, *map(float, self.image_shape), weight
            )
        return projected

    def places(self) -> Places:
        return self.inner.places()


class DescriptorPCA(SampleLearner):
    """Project descriptors onto their principal components, and optionally append their positions.

    Parameters
    ----------
    n_components : int or None, default=64
        None keeps them all.
    whiten : bool, default=False
        Scale each component to unit variance.
    position_weight : float, default=0.0
        If above 0, append two values: the row and the column, each running from -0.5 to 0.5 across
        the image, times this weight. Words then know where they are, without a pyramid.
    max_descriptors : int or "auto", default="auto"
        The size of the sample, drawn evenly across images. "auto" is 50,000.
    random_state, n_jobs, verbose
        As in `VisualVocabulary`.

    Attributes
    ----------
    mean_ : array of shape (n_values,)
    components_ : array of shape (n_components, n_values)
    explained_variance_, explained_variance_ratio_ : arrays of shape (n_components,)

    Examples
    --------
    >>> import numpy as np
    >>> from vbow import DenseSiftExtractor, DescriptorPCA
    >>> bags = DenseSiftExtractor().transform([np.random.default_rng(0).random((64, 64))])
    >>> DescriptorPCA(30, position_weight=1.0).fit_transform(bags)[0].descriptors.shape
    (169, 32)
    """

    def __init__(
        self,
        n_components: int | None = 64,
        *,
        whiten: bool = False,
        position_weight: float = 0.0,
        max_descriptors: int | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.position_weight = position_weight
        self.max_descriptors = max_descriptors
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> int:
        if self.n_components is not None:
            check_integer("n_components", self.n_components)
        check_flag("whiten", self.whiten)
        check_real("position_weight", self.position_weight)
        return 50_000

    def _fit(self, sample: np.ndarray, rng: np.random.Generator, n_threads: int) -> None:
        n, width = sample.shape
        n_components = int(self.n_components or width)
        if n < 2 or n_components > min(n, width):
            raise ValueError(
                f"Cannot find {n_components} components in {n} descriptors of {width} values. "
                "Lower n_components, or give more images."
            )
        mean = _compute.scans.subtract_mean(sample)
        scatter = np.zeros((width, width))
        for rows in spans(n, 8192):
            scatter += sample[rows].T @ sample[rows]
        variances, directions = np.linalg.eigh(scatter / (n - 1))
        variances, components = np.maximum(variances[::-1], 0), directions.T[::-1][:n_components]
        largest = np.take_along_axis(components, np.abs(components).argmax(1, keepdims=True), 1)
        self.mean_ = mean
        self.components_ = np.ascontiguousarray(components * np.sign(largest), np.float32)
        self.explained_variance_ = variances[:n_components]
        self.explained_variance_ratio_ = self.explained_variance_ / (variances.sum() or 1)

    def _apply(self, bags: Bags) -> Bags:
        self._check_parameters()
        weights, variances = self.components_.astype(np.float64), self.explained_variance_
        if self.whiten:
            weights /= np.sqrt(np.maximum(variances, _MIN_VARIANCE * variances[0] or 1))[:, None]
        panels = _compute.products.pack(weights, -(weights * self.mean_).sum(axis=1))
        source = ProjectedSource(bags.source, panels, len(weights), float(self.position_weight))
        return Bags(bags.items, source)
