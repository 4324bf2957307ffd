"""Descriptors from a function of the user's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from vbow._bags.blocks import Block, Source, with_shrinkage
from vbow._bags.sequence import Bags
from vbow._bags.stored import stored_blocks
from vbow._base import StatelessStep
from vbow._images.options import ReadOptions
from vbow._images.read import load
from vbow._images.sequence import Images, check_not_one_image
from vbow._lazy import Items


@dataclass(frozen=True)
class FunctionSource(Source):
    func: Callable[[Any], Any]
    options: ReadOptions | None  # of the ImageReader before it, if any

    def blocks(self, item: Any) -> Sequence[Block]:
        if self.options is None:
            return stored_blocks(self.func(item))
        picture = load(item, self.options, color=True)
        return with_shrinkage(stored_blocks(self.func(picture.as_array())), picture.shrinkage)

    def describe(self) -> str:
        return f"descriptors from {getattr(self.func, '__name__', type(self.func).__name__)}"


class FunctionExtractor(StatelessStep):
    """Get each image's descriptors from a function: `np.load`, DAISY, a neural network.

    Parameters
    ----------
    func : callable
        Takes one item of `X` as it is, or its pixels after an `ImageReader`. Returns an array of
        shape (n_descriptors, n_values), or a `Bag` to give positions too. Later steps call it
        from several threads unless they have ``n_jobs=1``, and each step calls it anew, so save
        costly descriptors to files and use ``FunctionExtractor(np.load)``.

    Examples
    --------
    >>> import numpy as np
    >>> from vbow import FunctionExtractor
    >>> def rows(image):
    ...     return image
    >>> FunctionExtractor(rows).transform([np.eye(3)])[0]
    <Bag: 3 descriptors of 3 values>
    """

    def __init__(self, func: Callable[[Any], Any]) -> None:
        self.func = func

    def _transform(self, X: Any) -> Bags:
        if not callable(self.func):
            raise ValueError(f"func must be a function of one image; got {self.func!r}.")
        if isinstance(X, Images):
            return Bags(X.items, FunctionSource(self.func, X.options))
        check_not_one_image(X)
        return Bags(Items.of(X), FunctionSource(self.func, None))
