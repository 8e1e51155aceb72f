"""Some test data stand for what users of release 0.1.0 hold, so only that release may record them.

To add to them, check commit b05d50d out elsewhere and put its ``src`` on ``PYTHONPATH``.
"""

import hashlib
from pathlib import Path

import pnml

_DIGEST = "8cf0696c5e9b4215"


def require_first_release():
    """Stop unless the imported pnml is, byte for byte, that of the first release."""
    sources = sorted(Path(pnml.__file__).parent.rglob("*.py"))
    if hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16] != _DIGEST:
        raise SystemExit(f"{pnml.__file__} is not release 0.1.0.\n\n{__doc__}")
