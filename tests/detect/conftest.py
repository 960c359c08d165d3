import pytest

import greenfly


@pytest.fixture(scope="session")
def counter():
    return greenfly.load()
