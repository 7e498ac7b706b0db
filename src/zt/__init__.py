"""zt keeps an AI agent to the job it was given."""
