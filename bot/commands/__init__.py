"""What the verbs do. Each is one transaction, so it happens once or not at all, with no model."""
