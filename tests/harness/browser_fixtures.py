from contextlib import ExitStack
from functools import cache

import pytest
from browser import PHONE, PROGRAMS, Page, is_installed, launch
from server import Network, Server


@pytest.fixture(scope="session")
def network():
    with Network() as network:
        yield network
        network.shutdown()


@pytest.fixture(scope="session")
def browsers(network):
    """Each engine starts when it is first needed, and serves the whole run."""
    with ExitStack() as stack:
        yield cache(lambda engine: stack.enter_context(launch(engine, network)))


@pytest.fixture(params=PROGRAMS)
def engine(request):
    if not is_installed(request.param):
        pytest.skip(f"needs {' and '.join(PROGRAMS[request.param])}")
    return request.param


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path / "store")
    server.start()
    yield server
    server.kill()


@pytest.fixture
def blank_page(browsers, engine):
    page = Page(browsers(engine), engine, "")
    page.resize(PHONE)
    yield page
    page.close()


@pytest.fixture
def page(blank_page, server, network):
    network.lead_to(server)
    blank_page.origin = network.origin
    blank_page.go()
    yield blank_page
    network.mend()
    assert network.errors == []
