"""The parts of features.py, some of which recorded.py shares."""

import sys
from pathlib import Path

# The tests' scripted provider already writes each API's replies and streams.
sys.path.append(str(Path(__file__).parents[2] / "tests"))
