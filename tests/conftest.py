import matplotlib
import pytest
from hypothesis import settings

from tests.helpers import make_panel

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def data():
    return make_panel()
