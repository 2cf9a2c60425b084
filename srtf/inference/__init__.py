"""Model files, the shipped models, and running models on images."""
