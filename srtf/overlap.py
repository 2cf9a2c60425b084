"""Running an iterator in a thread of its own, so that decoding overlaps computing."""

import queue
import threading
from collections.abc import Generator, Iterable
from typing import Any, TypeVar

T = TypeVar("T")

_END = object()


def ahead(items: Iterable[T], depth: int = 8, join: bool = False) -> Generator[T, None, None]:
    """The same items and the same exception, made up to `depth` items early.

    With `join`, closing the result waits until `items` is no longer in use.
    """
    ready: queue.Queue[tuple[Any, Exception | None]] = queue.Queue(depth)
    abandoned = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put((item, None))
                if abandoned.is_set():
                    return
            ready.put((_END, None))
        except Exception as error:
            ready.put((_END, error))

    # A daemon, since a live source may never give another item.
    producer = threading.Thread(target=produce, daemon=True)
    producer.start()
    try:
        while (entry := ready.get())[0] is not _END:
            yield entry[0]
        if entry[1]:
            raise entry[1]
    finally:
        abandoned.set()
        while not ready.empty():
            ready.get()
        if join:
            producer.join()
