"""The kinds of detector. Each is a module with a `Head`, which `detection` lists."""
