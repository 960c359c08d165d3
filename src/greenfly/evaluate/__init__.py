"""How right a model is: average precision and count errors."""
