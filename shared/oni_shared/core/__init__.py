"""The work that is done for each record. It is plain Python, which Cython compiles at install.

A module's `.pxd` file gives its C types. docs/architecture.md has the rules for writing one.
"""

from importlib.machinery import ExtensionFileLoader
from importlib.util import find_spec

IS_COMPILED = isinstance(getattr(find_spec(f"{__name__}.image"), "loader", 0), ExtensionFileLoader)
CORE_STATE = "compiled" if IS_COMPILED else "not compiled"
