"""ROAD: scores maps without knowing how they were made."""
