"""Finding, checking and cutting data, and the tf.data pipelines over it."""
