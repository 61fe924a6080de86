"""NumPy, for code that calls it on stand-ins. Those calls come back to the table, and give stand-ins."""

from typing import Any

import numpy

np: Any = numpy
