"""Lays out the tables and figures of results as pages."""
