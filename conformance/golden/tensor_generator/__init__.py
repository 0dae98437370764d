"""Makes the driver's golden files with NumPy, PyTorch and TFLite."""
