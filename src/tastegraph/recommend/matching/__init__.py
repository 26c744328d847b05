"""Entity resolution: from user-entered names to businesses."""
