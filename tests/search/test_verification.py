import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data
from skimage.transform import ProjectiveTransform, warp
from sklearn.pipeline import make_pipeline

from vbow import (
    Bag,
    DescriptorPCA,
    FunctionExtractor,
    ImageIndex,
    ImageReader,
    SiftExtractor,
    VisualVocabulary,
)

pytest.importorskip("cv2")


def apply(transform, points):
    mapped = np.c_[points, np.ones(len(points))] @ transform.T
    return mapped[:, :2] / mapped[:, 2:]


def random_bag(rng, n=80):
    frames = rng.uniform(2, 9, n), rng.uniform(0, 2 * np.pi, n)
    return Bag(rng.normal(size=(n, 32)), rng.uniform(0, 300, (n, 2)), None, *frames, (300, 300))


def sift_of(image):
    return SiftExtractor().transform([image])[0]


@pytest.mark.parametrize(
    "steps",
    [None, [SiftExtractor(), DescriptorPCA(64)], [FunctionExtractor(sift_of)]],
    ids=["default", "pca", "function"],
)
def test_matches_are_in_the_pixels_of_the_upright_files(steps, tmp_path):
    photo = np.asarray(Image.fromarray(data.camera()[:400]).resize((1280, 1000)))
    exif = Image.Exif()
    exif[0x0112] = 6  # stored on its side
    Image.fromarray(np.rot90(photo)).save(tmp_path / "photo.jpg", exif=exif, quality=95)
    truth = np.array([[1.1, 0.3, -60], [-0.25, 1.2, 250], [1e-4, 5e-5, 1]])
    swap = np.eye(3)[[1, 0, 2]]  # scikit-image's transforms take (col, row)
    query = warp(photo, ProjectiveTransform(swap @ truth @ swap), output_shape=(700, 850))

    words = steps and make_pipeline(ImageReader(max_side=400), *steps, VisualVocabulary(30))
    index = ImageIndex(words, random_state=0).fit([tmp_path / "photo.jpg"], ["photo"])
    matches = index.match(query, "photo")
    assert len(matches) > 40
    expected = apply(truth, matches.query_points)
    for found in (matches.result_points, apply(matches.transform, matches.query_points)):
        assert np.median(np.linalg.norm(found - expected, axis=1)) < 1.5


@given(st.floats(-np.pi, np.pi), st.floats(0.3, 3), st.booleans())
def test_the_inliers_are_the_keypoints_that_moved_together(angle, zoom, has_frames):
    rng = np.random.default_rng(0)
    image, clutter = random_bag(rng), random_bag(rng)
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    motion = np.array([[cos, sin, 2000], [-sin, cos, 2000], [0, 0, 1]])
    positions = apply(motion, np.r_[image.positions[:50], clutter.positions[50:]])
    frames = (image.scales * zoom, image.orientations + angle) if has_frames else (None, None)
    query = Bag(image.descriptors, positions, None, *frames)

    matches = ImageIndex(VisualVocabulary(8, random_state=0)).fit([image]).match(query, 0)
    found, expected = np.sort(matches.result_points, 0), np.sort(image.positions[:50], 0)
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    np.testing.assert_allclose(
        apply(matches.transform, positions[:50]), image.positions[:50], atol=0.1
    )


@pytest.mark.parametrize("squeeze", [(0.4, 0.4), (1, -1)])
def test_a_transform_that_collapses_or_mirrors_the_keypoints_does_not_verify(squeeze):
    rng = np.random.default_rng(0)
    image = replace(random_bag(rng), positions=rng.uniform(0, 4, (80, 2)))
    image.positions[0] = 300  # the tolerance follows the extent, so the others all fit
    query = replace(image, positions=500 + image.positions / squeeze)
    index = ImageIndex(VisualVocabulary(8, random_state=0)).fit([image])
    assert len(index.match(image, 0)) == 80
    assert len(index.match(query, 0)) == 0


def test_verification_prefers_the_right_layout_to_the_right_words():
    rng = np.random.default_rng(0)
    query, other = random_bag(rng), random_bag(rng)
    noisy = query.descriptors + rng.normal(0, 0.3, (80, 32))
    shuffled = Bag(noisy, other.positions)
    half = Bag(np.r_[noisy[:40], other.descriptors[40:]], query.positions)
    words = VisualVocabulary(200, init=rng.normal(size=(200, 32)), max_iter=0)
    index = ImageIndex(words).fit([shuffled, half], ["shuffled", "half"])
    assert index.search([query], 1)[1][0, 0] == "half"
    assert index.match(query, "shuffled").transform is None
    for n_verify in (0, 1):
        assert index.set_params(n_verify=n_verify).search([query], 1)[1][0, 0] == "shuffled"


def test_unrelated_photos_do_not_verify(photos, photo_index):
    for name, photo in photos.items():
        verified = [other for other in photos if len(photo_index.match(photo, other))]
        assert verified == [name]


@pytest.mark.parametrize("positions", [np.zeros((80, 2)), np.arange(80).repeat(2).reshape(80, 2)])
def test_degenerate_positions_do_no_harm(positions):
    bag = Bag(np.random.default_rng(0).normal(size=(80, 8)), positions)
    assert ImageIndex().fit([bag]).search([bag])[0] == pytest.approx(1)


def test_a_dense_bag_is_thinned_and_still_matches(monkeypatch):
    monkeypatch.setattr("vbow._search.features.MAX_KEYPOINTS", 30)
    bag = random_bag(np.random.default_rng(0))
    matches = ImageIndex().fit([bag]).match(bag, 0)
    assert 20 <= len(matches) <= 30
    np.testing.assert_array_equal(matches.query_points, matches.result_points)


def test_only_positions_need_opencv(descriptors, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    bag = random_bag(np.random.default_rng(0))
    with pytest.raises(ImportError, match=r"n_verify.*pip install"):
        ImageIndex().fit([bag]).search([bag])
    index = ImageIndex(VisualVocabulary(20)).fit(descriptors)
    assert index.search(descriptors[3:4], 1)[1][0, 0] == 3
    with pytest.raises(ValueError, match="needs positions"):
        index.match(descriptors[3], 3)
