"""HTML in which text stays text: whatever is not `Html` already is escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import TypeAlias


class Html(str):
    """Markup that this module made, or that the package ships."""


Content: TypeAlias = "str | Iterable[Content] | None"


def tag(name: str, /, *content: Content, **attributes: object) -> Html:
    """An element. Its name may end in classes, and `_` in an attribute's name is a hyphen.

    >>> tag("td.number", "1 < 2", None, [tag("b", "!")], data_row='"')
    '<td class="number" data-row="&quot;">1 &lt; 2<b>!</b></td>'
    """
    name, *classes = filter(None, name.split("."))
    given = {"class": " ".join(classes) or None} | attributes
    spelled = "".join(
        f' {key.replace("_", "-")}="{escape(str(value))}"'
        for key, value in given.items()
        if value is not None
    )
    end = "" if name in ("br", "img", "input", "meta") else f"</{name}>"
    return Html(f"<{name}{spelled}>{joined(content)}{end}")


def joined(content: Content) -> Html:
    if isinstance(content, str):
        return content if isinstance(content, Html) else Html(escape(content, quote=False))
    return Html("".join(map(joined, content or ())))


def section(title: str, remark: str, *content: Content, controls: Content = None) -> Html:
    return tag(
        "section", tag("header", tag("h2", title, " ", tag("small", remark)), controls), content
    )


def table(*rows: Content, head: Content = None) -> Html:
    """The rows of `head` are printed again on each sheet of paper that the table reaches."""
    return tag("div.scroll", tag("table", tag("thead", head) if head else None, tag("tbody", rows)))


def numbers(values: Sequence[str], cell: str = "td") -> list[Html]:
    """A group of cells, aligned to the right, with a rule before it."""
    return [
        tag(f"{cell}.number.side" if n == 0 else f"{cell}.number", value)
        for n, value in enumerate(values)
    ]
