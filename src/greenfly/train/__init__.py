"""Training, which reads from `config` to `data` to `trainer` to `export`. `run` calls them in turn."""

import logging
import os

# By default torch's threads spin while they wait for each other, which is ruinous when another program needs a core.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# NNCF imports this module, which warns of a missing CUDA that nobody asked for.
logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
