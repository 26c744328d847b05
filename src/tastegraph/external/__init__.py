"""Methods and rankers that run another program: the entries with `command`."""
