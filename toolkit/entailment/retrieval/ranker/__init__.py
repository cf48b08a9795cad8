"""A retriever that learns from proof trees which facts a hypothesis needs."""
