"""Events, and the proofs that they have not been changed. docs/audit.md gives the formats."""
