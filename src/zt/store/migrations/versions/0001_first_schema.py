"""Where migrations start: the tables of release 0.1. A new database is made from `schema`."""

revision = "0001"
down_revision = None
