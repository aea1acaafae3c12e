"""Which of the detected objects a driver attends to."""
