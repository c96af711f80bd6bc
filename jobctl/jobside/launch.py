"""Starts one of these modules in an interpreter that need not have jobctl installed."""

import os

# Loads this one package by its path, and none of the packages that lie beside it.
_BOOTSTRAP = """\
import sys
from importlib.machinery import PathFinder
spec = PathFinder.find_spec("jobctl", [sys.argv[1]])
if sys.version_info < (3, 11): sys.exit("jobs need Python 3.11 or later")
if spec is None: sys.exit("this user cannot read jobctl's code in " + sys.argv[1])
package = sys.modules["jobctl"] = type(sys)("jobctl")
package.__spec__, package.__file__, package.__package__ = spec, spec.origin, "jobctl"
package.__path__ = spec.submodule_search_locations
spec.loader.exec_module(package)
__import__(sys.argv[2], fromlist=["main"]).main()
"""


def command(python: str, module: str) -> list[str]:
    home = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    return [python, "-P", "-u", "-c", _BOOTSTRAP, home, f"jobctl.jobside.{module}"]
