"""How a folder's files pair up, and what their paths say of speakers and splits."""
