"""The inner loops, compiled with Cython. All but one know bytes and signs, and nothing of seasons.

Each checks its buffers at entry, and then runs without the interpreter lock unless it handles
Python's own objects. Each has a plain twin in the tests, and its types in a stub.
"""

from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec

_spec = find_spec(f"{__name__}.buffers")
if not (_spec and _spec.origin and _spec.origin.endswith(tuple(EXTENSION_SUFFIXES))):
    raise ImportError("rankshard's kernels are not compiled: run 'pip install --editable .'")
