"""Sphinx's settings. `make docs` builds the site."""

import pkgutil
import re

from pygments.lexers.special import TextLexer

from backtester.estimators.registry import built_in

project = "backtester"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "data/README.md", "docs/*.md"]
myst_heading_anchors = 4
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autodoc_class_signature = "separated"
autodoc_default_options = {"exclude-members": "__init__, model_config, set_fit_request"}
napoleon_use_ivar = True
html_theme = "furo"
html_title = "backtester"
# A docstring's first words before a colon are taken for a type, and may match several names.
suppress_warnings = ["ref.python"]


def with_docstrings(app, page, source):
    """The site follows the API page's tables with the docstring of each name."""
    if page != "docs/api":
        return
    names = re.findall(r"^\| `(backtester\.[\w.]+)`", source[0], re.M)
    names += (f"backtester.estimators.{kind.__name__}" for kind in built_in().values())
    lines = []
    for name in names:
        thing = pkgutil.resolve_name(name)
        if not isinstance(thing, type):
            lines.append(f".. autofunction:: {name}")
        else:
            fields = ", ".join(getattr(thing, "model_fields", ()))
            own = fields or ("name" if thing in built_in().values() else "")
            lines.append(f".. autoclass:: {name}\n   :members: {own}")
    source[0] += "\n## In full\n\n```{eval-rst}\n" + "\n\n".join(lines) + "\n```\n"


def setup(app):
    app.add_lexer("csv", TextLexer)
    app.connect("source-read", with_docstrings)
