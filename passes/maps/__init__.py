"""Making a map from instructions, trimming it, and making its operator."""
