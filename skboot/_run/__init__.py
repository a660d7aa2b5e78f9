"""The one run under every front end, and ``bootstrap`` itself."""
