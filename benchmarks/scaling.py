"""Many images, huge images, two cores, overheads and start-up."""

import itertools
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time

import numpy as np
from harness import best_time, duration, in_fresh_process, main, peak_megabytes, report, timed
from patches import recipe
from PIL import Image
from sklearn.pipeline import make_pipeline
from splits import scene15, ten_classes

from vbow import BowHistogram, DenseSiftExtractor, VisualVocabulary, classifier_pipeline


def sift_histograms():
    return make_pipeline(
        DenseSiftExtractor(step=8), VisualVocabulary(256, random_state=0), BowHistogram()
    )


def _fit_files(data, n):
    split = scene15(data)
    paths = list(itertools.islice(itertools.cycle([*split.train, *split.test]), n))
    sift_histograms().fit_transform(paths[:100])
    seconds, rows = timed(sift_histograms().fit_transform, paths)
    return seconds, peak_megabytes(), rows.nbytes / 1e6


def many_files(data):
    """Scene-15's files, listed over and over."""
    _fit_files(data, 100)
    for n in (4500, 45_000):
        seconds, peak, output = in_fresh_process(_fit_files, data, n)
        report(
            f"`fit_transform` of {n:,} files",
            f"{duration(seconds)}, peak {peak:.0f} MB, output {output:.0f} MB",
        )


def _huge_image(data):
    tiles = [Image.open(path).convert("L").resize((250, 250)) for path in scene15(data).test[:1600]]
    return np.block([[np.asarray(tile) for tile in tiles[i : i + 40]] for i in range(0, 1600, 40)])


def _encode_huge(data, n_jobs):
    image = _huge_image(data)
    model = recipe()[:-1].set_params(histogram__n_jobs=n_jobs)
    model.fit_transform(ten_classes(data).train[::10])
    before = peak_megabytes()
    return timed(model.transform, [image])[0], peak_megabytes() - before


def huge_image(data):
    (one, _), (both, added) = (in_fresh_process(_encode_huge, data, n_jobs) for n_jobs in (1, -1))
    report(
        "Every patch of a 100-megapixel image",
        f"{duration(both)}, {added:.0f} MB added",
        f"one core: {duration(one)}",
        f"{one / both:.2f}x",
    )


def ctrl_c(data):
    image, sent = _huge_image(data), []
    model = recipe()[:-1].fit(ten_classes(data).train[::10])
    model.transform([image[:500, :500]])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(
        1, lambda: (sent.append(time.perf_counter()), os.kill(os.getpid(), signal.SIGINT))
    ).start()
    try:
        model.transform([image, image])
    except KeyboardInterrupt:
        while any(thread.name.startswith("vbow") for thread in threading.enumerate()):
            time.sleep(0.001)
        report(
            "From Ctrl-C until every thread has stopped", duration(time.perf_counter() - sent[0])
        )


def _with_jobs(model, n_jobs):
    return model.set_params(
        **{
            name: n_jobs
            for name in model.get_params()
            if name.endswith("__n_jobs") and name != "features__n_jobs"
        }
    )


def two_cores(data):
    split = ten_classes(data)
    for name, model in (("Patch recipe", recipe()), ('"fast"', classifier_pipeline())):
        encode = model.fit(split.train[::5], split.train_labels[::5])[:-1]
        one, two = (
            best_time(lambda e=encode, n=n: _with_jobs(e, n).transform(split.train), 12, 3)
            for n in (1, 2)
        )
        report(
            f"{name}, 500 files on two cores",
            duration(two),
            f"one core: {duration(one)}",
            f"{one / two:.2f}x",
        )


def one_image(data):
    """Overhead is what one call takes beyond an image's share of a large call, on one thread."""
    split = ten_classes(data)
    models = {
        "Patch recipe": recipe(),
        **{f'"{name}"': classifier_pipeline(name) for name in ("fast", "accurate")},
    }
    for name, model in models.items():
        paths = split.test[::2]
        _with_jobs(model.fit(split.train[::10], split.train_labels[::10]), 1).predict(paths)
        singly = best_time(lambda m=model, p=paths: [m.predict([path]) for path in p], 5)
        together = best_time(lambda m=model, p=paths: m.predict(p), 5)
        report(
            f"{name}, `predict` of one file",
            f"{duration(singly / len(paths))}, {1 - together / singly:.0%} overhead",
        )


def _run(code, **environment):
    return timed(
        subprocess.run, [sys.executable, "-c", code], check=True, env=os.environ | environment
    )[0]


def import_time(_):
    """Both sides load bytecode, as installed packages do. The first round writes it."""
    listing = [sys.executable, "-c", "import sys, vbow; print(*sys.modules)"]
    loaded = subprocess.check_output(listing, text=True).split()
    modules = [name for name in loaded if re.fullmatch(r"sklearn\.[a-z]\w*", name)]
    statements = "import vbow", f"import {', '.join(modules)}"
    with tempfile.TemporaryDirectory() as cache:
        caching = {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        rounds = [[_run(statement, **caching) for statement in statements] for _ in range(9)]
    ours, theirs = np.min(rounds, axis=0)
    report(
        "`import vbow`",
        duration(ours),
        f"its scikit-learn modules: {duration(theirs)}",
        f"{ours / theirs:.2f}x as long",
    )


def cold_start(_):
    for preset in ("fast", "accurate"):
        job = (
            "import vbow; X, _, y, _ = vbow.datasets.load_textures(); "
            f"vbow.classifier_pipeline('{preset}').fit(X[::25], y[::25]).predict(X[:1])"
        )
        with tempfile.TemporaryDirectory() as cache:
            first, later = (_run(job, NUMBA_CACHE_DIR=cache) for _ in range(2))
        report(
            f'"{preset}", from launch to a prediction, 12 small images',
            f"{duration(later)}; first ever run {duration(first)}",
        )


if __name__ == "__main__":
    main(many_files, huge_image, ctrl_c, two_cores, one_image, import_time, cold_start)
