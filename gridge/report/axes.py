"""What all plots share: the axes, the legend, and labels made from users' text."""

import re
from collections.abc import Sequence
from typing import Any

REFERENCE_STYLE = {"color": "0.55", "linewidth": 0.8, "zorder": 0}
FIGURE_WIDTH, FIGURE_HEIGHT = 7.0, 4.2  # inches
MAX_LABEL_LENGTH = 44
CHARACTER_WIDTH = 0.075  # inches, at matplotlib's default font size
COMPACT_LEGEND_STYLE = {
    "frameon": False,
    "fontsize": "small",
    "borderaxespad": 0.2,
    "columnspacing": 1.0,
    "handletextpad": 0.4,
}
CONTRAST_CALL = re.compile(r"\bC\((\w+)(?:,(?:[^()]|\([^()]*\))*)?\)")


def create_axes(ax: Any, width: float = FIGURE_WIDTH, height: float = FIGURE_HEIGHT) -> Any:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install matplotlib") from error
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def measure_axes(ax: Any) -> tuple[float, float]:
    """The width and height in inches, before any automatic layout."""
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def add_legend(ax: Any, is_outside: bool, side: str = "top") -> None:
    """Only a figure with automatic layout makes room outside the axes; others would clip it."""
    if not is_outside:
        ax.legend(loc="best", fontsize="small", framealpha=0.8, edgecolor="none")
    elif side == "top":
        # Anchored on the right, a wide legend extends over the tick labels, not off the page.
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, **COMPACT_LEGEND_STYLE)
    else:
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def _truncate_text(text: str, max_length: int) -> str:
    if len(text) <= max_length:
        return text
    return f"{text[: max_length // 2 - 1]}\N{HORIZONTAL ELLIPSIS}{text[-max_length // 2 :]}"


def format_labels(names: Sequence[object], max_length: int = MAX_LABEL_LENGTH) -> list[str]:
    """Text that matplotlib shows as it is, shortened only as far as the names stay distinct."""
    texts = [" ".join(str(name).splitlines()) for name in names]
    count = len(set(texts))
    if max(map(len, texts)) > max_length:
        plain = [CONTRAST_CALL.sub(r"\1", text) for text in texts]
        texts = plain if len(set(plain)) == count else texts
    while len({_truncate_text(text, max_length) for text in texts}) < count:
        max_length += 8
    # Dollar signs would start mathtext, and a legend hides labels that start with an underscore.
    texts = [_truncate_text(text, max_length).replace("$", r"\$") for text in texts]
    return [" " + text if text.startswith("_") else text for text in texts]


def format_label(name: object, max_length: int = MAX_LABEL_LENGTH) -> str:
    return format_labels([name], max_length)[0]
