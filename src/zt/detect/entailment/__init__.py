"""Does this text ask for this call? A small fine-tuned encoder reads the two side by side."""
