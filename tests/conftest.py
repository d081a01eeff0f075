import os
from dataclasses import replace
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


@pytest.fixture
def risky(monkeypatch):
    """Each search's policy has a risk of 30%. Where that is too much, it offers to explore."""
    from fewtries.learning.kinds import Stepwise
    from fewtries.policies import Explorer
    from fewtries.search import Forecast

    def search(self, model, experience, rng, plain=Stepwise.search):
        careful = Explorer.random(self.problem, rng).policy, Forecast(0.8, 0.1, 0.0)
        found = replace(plain(self, model, experience, rng), forecast=Forecast(0.2, 0.1, 0.3))
        return replace(found, careful=careful if experience.max_risk < 0.3 else None)

    monkeypatch.setattr(Stepwise, "search", search)
