"""Plain functions that join features and write result folders."""
