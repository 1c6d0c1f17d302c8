"""Sphinx's settings for the site. Every page must work when it is opened as a file."""

from pathlib import Path

project = "genrotda"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

autodoc_typehints = "none"  # the docstrings give the types in words
autodoc_member_order = "bysource"
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_rtype = False
napoleon_use_param = False
add_module_names = False
default_role = "code"

nb_execution_mode = "off"
nb_render_markdown_format = "myst"
nb_merge_streams = True
nb_code_prompt_show = "Show the code"
nb_code_prompt_hide = "Hide the code"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # it would turn an option's two hyphens into a dash

mathjax_path = "mathjax.js"

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_js_files = ["site.js"]
html_copy_source = False
html_show_copyright = False
html_search_scorer = str(Path(__file__).with_name("scorer.js"))
html_use_index = False
html_show_search_summary = False  # it needs a server, so site.js adds the excerpts
