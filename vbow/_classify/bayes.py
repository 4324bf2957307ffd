"""Multinomial naive Bayes on counts of visual words."""

from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from vbow import _compute
from vbow._base import Estimator
from vbow._checks import check_flag, check_real
from vbow._classify.matrices import Matrix, as_rows, check_matrix
from vbow._compute.threads import spans

_BLOCK_VALUES = 2**19  # of dense input widened to float64 at a time, in cache


class MultinomialLogBayes(ClassifierMixin, Estimator):
    """Choose the class under which an image's words are most likely.

    With N_ci the count of word i in the training images of class c, and V words,

        P(i | c) = (N_ci + alpha) / (sum_j N_cj + alpha V),

    and an image with counts n_i scores ``ln P(c) + sum_i n_i ln P(i | c)`` (Csurka et al., 2004).

    Parameters
    ----------
    alpha : float, default=1.0
        The count added to every word of every class, above 0. 1 is Laplace smoothing.
    fit_prior : bool, default=False
        Take P(c) from the sizes of the classes. By default all are equally likely.
    class_prior : array of shape (n_classes,), optional
        P(c) itself, in the order of `classes_`. It overrides `fit_prior`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    class_count_ : array of shape (n_classes,)
        The number of images of each class, weighted.
    feature_count_ : array of shape (n_classes, n_features)
        N_ci, weighted.
    class_log_prior_ : array of shape (n_classes,)
        ln P(c).
    feature_log_prob_ : array of shape (n_classes, n_features)
        ln P(i | c).
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if `X` had column names.

    Examples
    --------
    >>> from vbow import MultinomialLogBayes
    >>> bayes = MultinomialLogBayes().fit([[7, 1], [1, 7]], ["sea", "wood"])
    >>> bayes.predict([[3, 2]]).tolist(), bayes.predict_proba([[3, 2]]).round(2).tolist()
    (['sea'], [[0.8, 0.2]])
    """

    def __init__(
        self, *, alpha: float = 1.0, fit_prior: bool = False, class_prior: Any = None
    ) -> None:
        self.alpha = alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Count the words of each class.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_images, n_features)
            Counts, or other values of at least 0 such as tf-idf weights.
        y : array of shape (n_images,)
            The classes.
        sample_weight : array of shape (n_images,), optional
            How many times each image counts.
        """
        X, y, weights = self._check_batch(X, y, sample_weight, reset=True)
        if not weights.any():
            raise ValueError("sample_weight is zero for every image, so there is nothing to learn.")
        return self._learn(X, y, weights, new_classes=np.unique(y))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch to the counts, as in `fit`. The first call must list all the `classes`."""
        is_first = not hasattr(self, "classes_")
        if classes is not None:
            classes = np.unique(classes)
            if not is_first and not np.array_equal(classes, self.classes_):
                raise ValueError(f"classes was {self.classes_} before, and is now {classes}.")
        elif is_first:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        X, y, weights = self._check_batch(X, y, sample_weight, reset=is_first)
        return self._learn(X, y, weights, new_classes=classes if is_first else None)

    def _check_batch(
        self, X: Any, y: Any, sample_weight: Any, reset: bool
    ) -> tuple[Matrix, np.ndarray, np.ndarray]:
        X = check_matrix(self, X, reset=reset)
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_consistent_length(X, y)
        check_classification_targets(y)
        if sample_weight is None:
            return X, y, np.ones(len(y))
        return X, y, _check_weights("sample_weight", sample_weight, len(y), "image")

    def _learn(
        self, X: Matrix, y: np.ndarray, weights: np.ndarray, new_classes: np.ndarray | None
    ) -> Self:
        """Add a batch to the counts so far, or to empty counts of `new_classes`."""
        alpha = check_real("alpha", self.alpha, positive=True)
        classes = self.classes_ if new_classes is None else new_classes
        if not (known := np.isin(y, classes)).all():
            raise ValueError(f"y holds {np.unique(y[~known])}, not among the classes {classes}.")
        indices = np.searchsorted(classes, y)

        class_count = np.bincount(indices, weights, len(classes))
        feature_count = np.zeros((len(classes), X.shape[1]))
        _compute.weighting.add_rows_by_class(*as_rows(X), indices, weights, feature_count)
        if new_classes is None:
            class_count += self.class_count_
            feature_count += self.feature_count_

        self.class_log_prior_ = self._log_prior(class_count)
        smoothed = feature_count + alpha
        smoothed /= smoothed.sum(axis=1, keepdims=True)
        # In this order, SciPy multiplies a sparse X by the transpose without copying it.
        self.feature_log_prob_ = np.asfortranarray(np.log(smoothed, out=smoothed))
        self.classes_: np.ndarray = classes
        self.class_count_: np.ndarray = class_count
        self.feature_count_: np.ndarray = feature_count
        return self

    def _log_prior(self, class_count: np.ndarray) -> np.ndarray:
        fit_prior = check_flag("fit_prior", self.fit_prior) and class_count.any()
        prior = class_count if fit_prior else np.ones_like(class_count)
        if self.class_prior is not None:
            prior = _check_weights("class_prior", self.class_prior, len(prior), "class")
            if not prior.any():
                raise ValueError("class_prior must be above zero for at least one class.")
        with np.errstate(divide="ignore"):
            return np.log(prior / prior.sum())

    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """The score ``ln P(c) + sum_i n_i ln P(i | c)``, of shape (n_images, n_classes)."""
        X = check_matrix(self, X, reset=False)
        # Scores run to hundreds of thousands, where float32 would blur their differences.
        if sparse.issparse(X) or X.dtype == np.float64:
            blocks = [X]
        else:
            blocks = [X[rows] for rows in spans(len(X), max(1, _BLOCK_VALUES // X.shape[1]))]
        log_likelihood = np.concatenate([block @ self.feature_log_prob_.T for block in blocks])
        return log_likelihood + self.class_log_prior_

    def predict(self, X: Any) -> np.ndarray:
        """The most likely class of each row of `X`."""
        best = self.predict_joint_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """ln P(c | image), of shape (n_images, n_classes)."""
        return special.log_softmax(self.predict_joint_log_proba(X), axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """P(c | image), of shape (n_images, n_classes)."""
        return special.softmax(self.predict_joint_log_proba(X), axis=1)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True  # on the Gaussian blobs of scikit-learn's checks
        return tags


def _check_weights(name: str, weights: Any, length: int, item: str) -> np.ndarray:
    weights = np.asarray(weights, dtype=np.float64, order="C")
    if weights.shape != (length,):
        raise ValueError(
            f"{name} must have one value for each {item}, {length} in all; got the shape "
            f"{weights.shape}."
        )
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise ValueError(f"{name} must be finite and at least 0; got {weights}.")
    return weights
