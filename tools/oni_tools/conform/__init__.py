"""`oni conform`: what every target must do, tried on scratch tables."""
