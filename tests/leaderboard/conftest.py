from tests.boards import browser, visit, workshop  # noqa: F401
from tests.training.conftest import tiny_weights  # noqa: F401
