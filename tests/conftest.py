from pathlib import Path

import pytest

import greenfly  # noqa: F401  (turns usage reports off before any test imports OpenVINO)


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of real photos beside the checkout. Tests that need it are skipped without it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("no real photos in ../shared/data")
    return folder
