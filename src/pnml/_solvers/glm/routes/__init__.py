"""Ways to finish a refit, one a file.

A route takes the pairs that are still unfinished, and settles those that it can. A backend is a
list of routes, the cheapest first.
"""
