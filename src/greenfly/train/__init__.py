"""The one training loop, and the export to a model file."""

import os

# By default torch's threads spin while they wait for each other, which is ruinous when another program needs a core.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
