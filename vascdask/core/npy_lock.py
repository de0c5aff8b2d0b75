"""The lock to hold while NumPy reads the header of an .npy file, or of an array in an .npz archive.

NumPy parses a header with the `ast` module. In some releases of Python 3.11 and 3.12, that raises a SystemError now and
then if two threads use it at once (python/cpython issue 106905).
"""

from threading import Lock

NPY_HEADER_LOCK = Lock()
