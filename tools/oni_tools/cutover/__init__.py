"""`oni cutover`: the steps of the outage."""
