"""The flow from a task and a system, or a predictions file, to a scored run."""
