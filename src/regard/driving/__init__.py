"""What a driver attends to, and what they are about to do."""
