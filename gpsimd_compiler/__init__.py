"""Offload the integer work of NKI kernels to Trainium's GPSIMD cores."""
