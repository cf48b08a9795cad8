"""Tables and HTML pages, in which text stays text."""
