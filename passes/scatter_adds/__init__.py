"""The parts of `raise-scatter-adds`."""
