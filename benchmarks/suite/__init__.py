"""The features that all.py times, with their inputs and peers."""
