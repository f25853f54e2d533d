"""The route to a device: building a NEFF with operators, and running it. See docs/device.md."""
