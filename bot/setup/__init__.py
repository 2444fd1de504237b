"""Getting a bot to work: `init` and `doctor`."""
