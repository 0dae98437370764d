"""Generates the golden suite in ../cases. See ../README.md."""
