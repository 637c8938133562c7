"""The formats of label files. A new one is a module here, and a line in `formats.known`."""
