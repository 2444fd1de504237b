"""One page and one recovery note for each outage, and the work that it holds meanwhile."""
