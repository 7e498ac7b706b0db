"""Reading and showing text, whatever its encoding, escapes and disguises."""
