"""Image sets, maps, tables and result files. Nothing here imports torch."""
