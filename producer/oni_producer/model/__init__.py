"""What the producer's parts pass to each other."""
