"""Telling people of holds and halts, through Slack or a signed webhook."""
