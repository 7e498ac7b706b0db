"""The database. Each module holds plain functions that `Database.read` or `.write` runs."""
