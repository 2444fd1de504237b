"""Living as a service: the service manager, staying awake, and new settings."""
