"""What turns examples into predictions: the interface, and the system that prompts a text model."""
