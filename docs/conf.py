"""The manual as a site. Its source is the repository's root, so links work there and on GitHub."""

import re
import shutil
from importlib.metadata import version as installed_version
from pathlib import Path

project = html_title = "pnml"
version = release = installed_version("pnml")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["*.md", "docs", "docs/**"]
exclude_patterns = ["docs/_templates"]
templates_path = [str(Path(__file__).with_name("_templates"))]
html_theme = "furo"
html_copy_source = html_show_copyright = False

myst_enable_extensions = ["dollarmath", "html_image"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4

default_role = "py:obj"
autosummary_ignore_module_all = False
autosummary_imported_members = True
autodoc_member_order = "groupwise"
autodoc_typehints = "none"  # the docstrings give types in words
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False


def list_pages(app, name, source):
    """Give the site's menu every page: in the order of the README's links, then the others."""
    if name == root_doc:
        pages = {page for page in app.env.found_docs if "_reference" not in page} - {name}
        linked = [page for page in re.findall(r"\]\(([\w/-]+)\.md\)", source[0]) if page in pages]
        # The last links are the README's table of pages.
        ordered = [*reversed(dict.fromkeys(reversed(linked))), *sorted(pages - set(linked))]
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", *ordered, "```", ""])


def skip_routing(app, kind, name, member, skip, options):
    """scikit-learn adds these to every estimator, and documents them itself."""
    return True if re.fullmatch(r"set_\w+_request|get_metadata_routing", name) else None


def hide_private_parameters(app, kind, name, member, options, signature, annotation):
    """A record's private fields are parameters of its constructor too."""
    return signature and re.sub(r", _\w+=[^,)]*", "", signature), annotation


def keep_attribute_names(app, kind, name, member, options, lines):
    """In "ax_, line_ : ...", Sphinx would read links, and a type before the space."""

    def escaped(found):
        return re.sub(r"_(?=[,:])", r"\\_", found[0].replace(", ", ","))

    lines[:] = [re.sub(r"^:(ivar|vartype) [\w, ]+:", escaped, line) for line in lines]


def add_index(app, error):
    if error is None:
        shutil.copy(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", list_pages)
    app.connect("autodoc-skip-member", skip_routing)
    app.connect("autodoc-process-signature", hide_private_parameters)
    app.connect("autodoc-process-docstring", keep_attribute_names, priority=900)
    app.connect("build-finished", add_index)
