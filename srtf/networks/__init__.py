"""Keras networks and layers."""
