import subprocess
import sys

import pytest

SCRIPT = """
import sys
import numpy as np
from vbow import *

model = classifier_pipeline()
assert not {"numba", "matplotlib", "cv2"} & set(sys.modules)

# Numba is then first needed on several threads at once.
images = list(np.random.default_rng(0).random((8, 40, 40, 3)))
bags = PatchExtractor(5, scales=(0.5,)).transform(images)
assert VisualVocabulary(4, n_jobs=8).fit(bags).cluster_centers_.shape == (4, 25)
"""


@pytest.mark.processes
def test_slow_modules_load_on_first_use():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
