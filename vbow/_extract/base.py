"""What the extractors of images share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vbow._bags.blocks import Block, Source, with_shrinkage
from vbow._bags.sequence import Bags
from vbow._base import StatelessStep
from vbow._images.options import ReadOptions
from vbow._images.read import Picture, load
from vbow._images.sequence import as_images


@dataclass(frozen=True)
class ImageSource(Source):
    """Reads an image, then describes it."""

    options: ReadOptions
    color: bool

    @abstractmethod
    def cut(self, picture: Picture) -> Sequence[Block]:
        """The blocks of a picture, whose pixels are (H, W, C). A grey one has one channel."""

    @property
    def n_channels(self) -> int | None:
        return 1 if not self.color else None if self.options.keep_bands else 3

    def blocks(self, item: Any) -> Sequence[Block]:
        picture = load(item, self.options, color=self.color)
        picture = picture._replace(pixels=np.atleast_3d(picture.pixels))
        return with_shrinkage(self.cut(picture), picture.shrinkage)


class Extractor(StatelessStep, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A step from images to bags of descriptors."""

    def _source(self, options: ReadOptions) -> Source:
        """Check the parameters and freeze them."""
        raise NotImplementedError

    def _transform(self, X: Any) -> Bags:
        images = as_images(X)
        return Bags(images.items, self._source(images.options))
