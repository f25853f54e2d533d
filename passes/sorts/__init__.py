"""The parts of `raise-sorts`."""
