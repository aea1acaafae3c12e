"""Plots, overlays and the page shell."""
