"""Memory that the processor may run. It is never writable and executable at the same time."""

import ctypes
import mmap
import os
import sys
from ctypes import c_int, c_size_t, c_ssize_t, c_uint32, c_void_p

_COMMIT_AND_RESERVE, _READ_AND_WRITE, _READ_AND_EXECUTE = 0x3000, 0x04, 0x20  # Windows's.


def executable_copy(code: bytes) -> int:
    """Its address. It stays until the process ends, when a thread may still be running it.

    Raises OSError on a system that forbids new machine code.
    """
    size = c_size_t(len(code))
    if sys.platform == "win32":
        system = ctypes.WinDLL("kernel32", use_last_error=True)
        system.VirtualAlloc.restype = c_void_p
        start = c_void_p(system.VirtualAlloc(None, size, _COMMIT_AND_RESERVE, _READ_AND_WRITE))
        if not start:
            raise MemoryError
        ctypes.memmove(start, code, len(code))
        if not system.VirtualProtect(start, size, _READ_AND_EXECUTE, ctypes.byref(c_uint32())):
            raise ctypes.WinError(ctypes.get_last_error())
    else:
        system = ctypes.CDLL(None, use_errno=True)
        system.mmap.restype = c_ssize_t
        writable, private = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANON
        address = system.mmap(None, size, writable, private, c_int(-1), c_ssize_t(0))
        if address == -1:
            raise MemoryError
        start = c_void_p(address)
        ctypes.memmove(start, code, len(code))
        if system.mprotect(start, size, mmap.PROT_READ | mmap.PROT_EXEC):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        if sys.platform == "darwin":  # Linux does this as it makes a page executable.
            system.sys_icache_invalidate(start, size)
    return start.value or 0
