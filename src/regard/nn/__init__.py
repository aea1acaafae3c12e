"""Classifiers: loading, preprocessing and fast inference."""
