"""A session with a board or a few phones: recognition, the terminal display and recording."""
