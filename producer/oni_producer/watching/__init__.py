"""What a capture shows of itself: counters, debug channels and callbacks."""
