"""`srtf export`: models for other runtimes."""
