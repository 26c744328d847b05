"""What a run prints: its progress, its summary and its failures."""
