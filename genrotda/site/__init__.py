"""The site: Sphinx pages made from the executed notebooks and the docs. It needs no network."""
