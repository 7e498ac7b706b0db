"""A metrics agent and the scripted model that it talks to in `zt demo`."""
