"""The kinds of embedder. Each is a module with a `Descriptor`, which `embedding` chooses from."""
