"""``gridge`` here is to ``GRidge`` what ``smf.ols`` is to ``OLS``."""

from gridge.models.linear import GRidge
lazy from gridge.models.glm import gridge_glm
lazy from gridge.models.iv import gridge_iv

gridge = GRidge.from_formula

__all__ = ["gridge", "gridge_glm", "gridge_iv"]
