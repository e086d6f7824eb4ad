"""Tables that print as text and display as HTML in Jupyter."""

from html import escape


class Table:
    """A mixin for anything that can list its rows, header first."""

    def rows(self) -> list[list[str]]:
        raise NotImplementedError

    def __str__(self) -> str:
        rows = self.rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows
        )

    def _repr_html_(self) -> str:
        lines = []
        for number, row in enumerate(self.rows()):
            tag = "td" if number else "th"
            lines.append("".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row))
        return "<table><tr>" + "</tr><tr>".join(lines) + "</tr></table>"
