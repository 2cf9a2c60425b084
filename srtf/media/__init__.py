"""Image files, colour and the bicubic kernel. Nothing here imports TensorFlow."""
