"""Frozen dataclasses of options, and their parsing from flags. No TensorFlow."""
