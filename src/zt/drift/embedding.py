"""Static token embeddings."""


def load() -> None:
    """Warm what is otherwise loaded on first use."""
