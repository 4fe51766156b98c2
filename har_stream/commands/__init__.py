"""One module per command, holding a function of the same name. Modules starting with `_` are shared parts.

A command imports NumPy and the rest of the product inside its function, so that `--help` stays quick.
"""
