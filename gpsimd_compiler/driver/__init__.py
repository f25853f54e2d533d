"""What stands between the public API and the passes: inputs, checks and output folders."""
