"""Anticipates a driver's maneuver from a cabin camera and a road camera."""
