"""Making NEFFs, and judging what the product does with them."""
