"""Recorded runs, read from files and assessed with no server and nothing stored."""
