"""The HTML report: one file, of bounded size, that asks the network for nothing."""
