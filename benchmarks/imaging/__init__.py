"""The thesis network timed beside plain SciPy and eager PyTorch: see docs/networks.md."""
