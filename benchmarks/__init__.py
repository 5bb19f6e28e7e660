"""Measurements of speed and memory. Run them from the top of the checkout, on an idle machine."""
