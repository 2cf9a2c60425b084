"""The one trainer. It knows tasks only through `srtf.engine.task`."""
