"""The live view in the browser, and the phone page that feeds it."""
