"""The statistical signals: who asked for a call, attack wording, and drift of topic."""
