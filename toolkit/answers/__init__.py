"""Types of answer: how each is read from an output, compared, imported, exported and shown."""
