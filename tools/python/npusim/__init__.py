"""A bit-exact, cycle-approximate simulator of the Arm Ethos-U55 and U65."""
