"""Makes the golden ExecuTorch and TOSA cases."""
