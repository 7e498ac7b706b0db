"""The deterministic rules: an intent and its policy, held against one call or reply."""
