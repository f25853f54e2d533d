"""Running kernels and operators without a device."""
