from tests.boards import browser, visit, workshop  # noqa: F401
