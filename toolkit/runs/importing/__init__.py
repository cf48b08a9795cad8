"""Reading predictions from the files that people have."""
