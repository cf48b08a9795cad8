"""What turns examples into predictions: prompted models, retrievers and proof systems."""
