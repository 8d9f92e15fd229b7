"""Split a formula, or the name of a grouping, at its outermost operators."""

import re

# Quoted text is one token, so that the operators inside it do not count.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\w\s]""")


def split_top_level(text: str, operators: str) -> list[str]:
    """The stripped operands of the single-character ``operators`` outside brackets and quotes."""
    if not any(operator in text for operator in operators):
        return [text.strip()]
    operands, start, depth = [], 0, 0
    for match in _TOKEN.finditer(text):
        token = match.group()
        depth += (token in "([{") - (token in ")]}")
        if not depth and token in operators:
            operands.append(text[start : match.start()].strip())
            start = match.end()
    return [*operands, text[start:].strip()]
