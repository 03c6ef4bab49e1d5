"""Sphinx's settings. `make docs` builds the site."""

from pygments.lexers.special import TextLexer

project = "backtester"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "data/README.md", "docs/*.md"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autodoc_class_signature = "separated"
autodoc_default_options = {"exclude-members": "__init__, model_config"}
napoleon_use_ivar = True
html_theme = "furo"
html_title = "backtester"
# A docstring's first words before a colon are taken for a type, and may match several names.
suppress_warnings = ["ref.python"]


def setup(app):
    app.add_lexer("csv", TextLexer)
