import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.update(HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora, which are not part of the project."""
    if not os.environ.get("NER_CORPORA"):
        pytest.skip("NER_CORPORA is not set")
    return Path(os.environ["NER_CORPORA"]).resolve()
