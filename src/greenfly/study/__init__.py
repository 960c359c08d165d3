"""The papers' protocols: many training runs, and the tables that compare them."""

import greenfly.train  # noqa: F401  (it sets torch up, so it comes before anything that imports torch)
