"""What every part builds on. Nothing here knows of speech."""
