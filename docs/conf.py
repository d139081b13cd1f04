"""Sphinx's settings. `make docs` builds the site."""

project = "gym-protoobjects"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
default_role = "code"
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_class_signature = "mixed"
autodoc_default_options = {"exclude-members": "model_config"}
napoleon_use_ivar = True
napoleon_use_param = False
