"""The references follow the formulas of VLFeat's documentation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import norm
from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize

from tests.helpers import fixed_vocabulary
from vbow import Bag, FisherEncoder, GaussianVocabulary, VisualVocabulary, VladEncoder

POWERS = st.sampled_from([0.5, 1, 0.3])


def undo_power(row, power):
    """Roots magnify the rounding of values near zero, so rows are compared without them."""
    return normalize([np.sign(row) * np.abs(row) ** (1 / power)])[0]


@given(st.integers(1, 20), st.integers(1, 35), POWERS, st.booleans())
def test_vlad(n_words, width, power, intra_norm):
    rng = np.random.default_rng(width)
    centres, x = rng.random((n_words, width)), rng.random((50, width))
    words = cdist(x, centres).argmin(axis=1)
    sums = np.array(
        [(x[words == word] - centre).sum(axis=0) for word, centre in enumerate(centres)]
    )
    sums = np.sign(sums) * np.abs(sums) ** power
    expected = (normalize(sums) if intra_norm else sums).ravel()
    bags = fixed_vocabulary(centres).transform([x])
    (row,) = VladEncoder(power=power, intra_norm=intra_norm).fit_transform(bags)
    assert np.linalg.norm(row) == pytest.approx(1)
    assert_allclose(undo_power(row, power), undo_power(expected, power), atol=1e-5)


@given(st.integers(1, 20), st.integers(1, 35), POWERS, st.integers(1, 300))
def test_fisher(n_words, width, power, n):
    rng = np.random.default_rng(width)
    mixture = GaussianVocabulary(n_words, max_iter=2, random_state=0).fit(
        [rng.normal(size=(600, width))]
    )
    x, weights = rng.normal(0.2, 1.1, (n, 1, width)), mixture.weights_[:, None]
    densities = norm.logpdf(x, mixture.means_, np.sqrt(mixture.covariances_)).sum(axis=2)
    posteriors = softmax(densities + np.log(mixture.weights_), axis=1)[..., None]
    z = (x - mixture.means_) / np.sqrt(mixture.covariances_)
    u = (posteriors * z).mean(axis=0) / np.sqrt(weights)
    v = (posteriors * (z**2 - 1)).mean(axis=0) / np.sqrt(2 * weights)
    (row,) = FisherEncoder(power=power).fit_transform(mixture.transform([x[:, 0]]))
    assert np.linalg.norm(row) == pytest.approx(1)
    assert_allclose(undo_power(row, power), undo_power(np.r_[u, v].ravel(), 1), atol=1e-4)


def test_fisher_equals_scikit_image_but_for_the_variance_sign():
    train, x = np.random.default_rng(0).normal(size=(2, 400, 6))
    ours, theirs = (
        GaussianVocabulary(4, random_state=0).fit([train]),
        GaussianMixture(4, covariance_type="diag"),
    )
    theirs.weights_, theirs.means_, theirs.covariances_ = (
        ours.weights_,
        ours.means_,
        ours.covariances_,
    )
    theirs.precisions_cholesky_ = ours.covariances_**-0.5
    expected = fisher_vector(x, theirs)[4:] * np.repeat([1, -1], 24)
    row = FisherEncoder(power=1).fit_transform(ours.transform([x]))
    assert_allclose(row, normalize([expected]), atol=1e-4)


@pytest.mark.parametrize(
    ("vocabulary", "encoder", "last_name"),
    [
        (VisualVocabulary, VladEncoder, "grid3x1_row2_col0_word2_value4"),
        (GaussianVocabulary, VladEncoder, "grid3x1_row2_col0_word2_value4"),
        (GaussianVocabulary, FisherEncoder, "grid3x1_row2_col0_word2_variance4"),
    ],
)
def test_each_pyramid_cell_encodes_its_own_descriptors(vocabulary, encoder, last_name):
    rng = np.random.default_rng(0)
    x, positions = rng.normal(size=(200, 5)), rng.integers(0, 20, (200, 2))
    words = vocabulary(3, max_descriptors=50, random_state=0).fit([x])
    cells = encoder().fit_transform(
        words.transform([x, x[positions[:, 0] < 10], x[positions[:, 0] >= 10]])
    )
    pyramid = encoder(pyramid=[(1, 1), (3, 1)])
    (row,) = pyramid.fit_transform(words.transform([Bag(x, positions, image_shape=(30, 20))]))
    assert_allclose(row, np.r_[cells.ravel(), 0 * cells[0]] / np.sqrt(3), atol=1e-5)
    names = pyramid.get_feature_names_out()
    assert (len(names), names[-1]) == (len(row), last_name)
