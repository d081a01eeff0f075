import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def compile_cache(tmp_path_factory):
    """The commands that tests start share compiled programs, and leave the user's cache alone."""
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(tmp_path_factory.mktemp("compiled"))


@pytest.fixture
def data():
    """Real recordings, made by others. They lie beside the checkout, where they are present."""
    if not (folder := Path(__file__).parents[2] / "shared/data").is_dir():
        pytest.skip("the real recordings are absent")
    return folder
