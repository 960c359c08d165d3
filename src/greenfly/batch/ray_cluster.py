"""Joining a Ray cluster, or starting one that stays on this computer and tells nobody."""

import logging
import os
import site
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

from greenfly.core.extras import require_extra
from greenfly.errors import GreenflyError

LOCAL = "local"

_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "OPENVINO_TELEMETRY_OPTOUT": "1"}
# On loopback only, and with workers that do not give way to every other program.
_ON_THIS_COMPUTER = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_worker_niceness": "0"}
# Even with its reports off, Ray asks three clouds' metadata services where it runs, unless this file tells it.
_DESCRIPTION = "ray_bootstrap_config.yaml", "provider: {type: local}"


class _OwnOutput:
    """Ray's threads print its news on standard output, where it would fall among the results."""

    def __init__(self) -> None:
        self._thread, self._results = threading.get_ident(), sys.stdout

    def __getattr__(self, name: str) -> Any:
        return getattr(self._results if threading.get_ident() == self._thread else sys.stderr, name)


@contextmanager
def ray_cluster(address: str) -> Iterator[None]:
    require_extra("ray", "--ray")
    os.environ.update(_QUIET | (_ON_THIS_COMPUTER if address == LOCAL else {}))

    import ray

    settings: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    with tempfile.TemporaryDirectory(prefix="greenfly-") as home, redirect_stdout(_OwnOutput()):
        try:
            if address == LOCAL:
                Path(home, _DESCRIPTION[0]).write_text(_DESCRIPTION[1])
                # Ray's processes get that folder as their home, and still find the user's packages and downloads.
                cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
                kept = {"PYTHONUSERBASE": site.getuserbase(), "XDG_CACHE_HOME": cache}
                with patch.dict(os.environ, kept, HOME=home, USERPROFILE=home):
                    ray.init(LOCAL, include_dashboard=False, **settings)
            else:
                ray.init(address, **settings)
        except (ConnectionError, ValueError, RuntimeError) as error:
            cause = str(error).splitlines()[0]
            raise GreenflyError(f"{address}: Ray cannot be reached ({cause}). Check the address.") from error
        try:
            yield
        finally:
            ray.shutdown()
