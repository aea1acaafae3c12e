"""Threads for work that releases the GIL."""

import os
from concurrent.futures import ThreadPoolExecutor

_MOST_THREADS = 8


def thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
