"""The pure heart of zt: from an intent, a memory and a reply to an assessment."""
