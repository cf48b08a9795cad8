"""The YAML schemas of tasks, models and metrics, and how they are found and read."""
