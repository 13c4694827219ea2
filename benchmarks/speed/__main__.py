"""Limit every numerical library to one thread before any is loaded. The daemon and the peers inherit the limit."""

import os
import sys

if __name__ == "__main__":
    for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR"):
        os.environ[f"{library}_NUM_THREADS"] = "1"

    from comparison import main

    sys.exit(main())
