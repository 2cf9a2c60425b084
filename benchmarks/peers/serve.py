"""Lets another process time some work, so that its repeats interleave with that process's own."""

import sys
from collections.abc import Callable


def serve(work: Callable[[], object]) -> None:
    """Does the work once for each line of standard input, and answers with a line."""
    for _ in sys.stdin:
        work()
        print("done", flush=True)
