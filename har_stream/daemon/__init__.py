"""The daemon: many devices, whichever transport carries their messages."""
