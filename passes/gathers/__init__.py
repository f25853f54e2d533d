"""What the passes that remove small DMAs share."""
