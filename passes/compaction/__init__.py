"""The parts of `raise-compactions`: finding masked gathers, and rewriting them."""
