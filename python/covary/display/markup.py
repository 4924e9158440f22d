"""HTML. Every piece of text passes through `text`, so a user's names cannot become markup."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape

from covary.display.tables import Grid, Summary, printable

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 56rem; margin: 2rem auto;
  padding: 0 1.25rem; overflow-wrap: break-word }
h1 { font-size: 1.45rem; line-height: 1.25 }
h2 { font-size: 1.1rem; margin: 1.9rem 0 .6rem; break-after: avoid }
h3 { font-size: 1rem; margin: 1.2rem 0 .4rem; break-after: avoid }
table { border-collapse: collapse; margin: .6rem 0 1rem; border-block: 1.5px solid; font-variant-numeric: tabular-nums }
thead { border-bottom: 1px solid }
th, td { padding: .2rem .7rem; text-align: right }
td { white-space: nowrap }
tbody th { font-weight: normal }
img { max-width: 100%; height: auto }
img, tr, .caution { break-inside: avoid }
.notes, footer { font-size: .87rem; color: #444 }
.caution { border-left: 4px solid #e69f00; background: #fdf6e7; padding: .45rem .8rem }
footer { margin-top: 2rem; padding-top: .5rem; border-top: 1px solid #bbb }
@media print { body { font-size: 10pt; margin: 0; max-width: none } }
"""


def text(words: str) -> str:
    return escape(printable(words))


def element(tag: str, words: str, kind: str = "") -> str:
    attribute = f' class="{kind}"' if kind else ""
    return f"<{tag}{attribute}>{text(words)}</{tag}>"


def table(grid: Grid) -> str:
    head = "".join(f'<th scope="col">{text(heading)}</th>' for heading in grid.body)
    rows = (
        f'<tr><th scope="row" style="text-align: left">{text(label)}</th>'
        f"{''.join(element('td', ' '.join(cell.split())) for cell in cells)}</tr>\n"
        for label, *cells in zip(grid.labels, *grid.body.values(), strict=True)
    )
    return (
        f'<div style="overflow-x: auto"><table>\n<thead><tr><td></td>{head}</tr></thead>\n'
        f"<tbody>\n{''.join(rows)}</tbody></table></div>"
    )


def body(summary: Summary) -> str:
    """All but the title."""
    notes = f'<p class="notes">{"<br>".join(map(text, summary.notes))}</p>' if summary.notes else ""
    return "\n".join([*(element("p", finding) for finding in summary.findings), *map(table, summary.grids), notes])


def fragment(summary: Summary) -> str:
    """For a notebook. The classes stop MathJax from reading dollar signs in names."""
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">\n<p>{element("strong", summary.title)}</p>\n{body(summary)}</div>'
    )


def image(png: bytes, width: int, description: str) -> str:
    return (
        f'<p><img width="{width}" alt="{text(description)}" src="data:image/png;base64,{b64encode(png).decode()}"></p>'
    )


def document(title: str, parts: Iterable[str]) -> str:
    """A whole page, whose policy lets it load nothing and run nothing."""
    head = [
        "<!DOCTYPE html>",
        '<html lang="en">',
        '<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">",
        element("title", title),
        f"<style>{STYLE}</style>\n</head>\n<body>",
    ]
    return "\n".join([*head, element("h1", title), *parts, "</body>\n</html>\n"])
