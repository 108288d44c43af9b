"""What is done to each change between the source and the outputs."""
