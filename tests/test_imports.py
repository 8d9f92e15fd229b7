"""``import gridge`` loads no more of other libraries than ``import statsmodels.api`` does."""

import subprocess
import sys

HEAVY_PACKAGES = {"dask", "maketables", "matplotlib", "sklearn", "stargazer", "sympy", "numba"}


def list_loaded_modules(statement):
    script = f"import sys\n{statement}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_import_loads_subset_of_statsmodels_api():
    gridge_modules = list_loaded_modules("import gridge.formula.api")
    statsmodels_modules = list_loaded_modules("import statsmodels.api")
    allowed = {"gridge", "threadpoolctl", "wrapt", *sys.stdlib_module_names}
    assert {
        name for name in gridge_modules - statsmodels_modules if name.split(".")[0] not in allowed
    } == set()
    assert len(gridge_modules) < len(statsmodels_modules)
    assert not gridge_modules & HEAVY_PACKAGES
    assert not gridge_modules & {"gridge.io.schema", "gridge.models.glm", "gridge.models.iv"}
