"""Sphinx's settings. `make docs` builds the site."""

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
