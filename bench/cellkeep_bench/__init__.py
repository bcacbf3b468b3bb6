"""Benchmarks of cellkeep beside its peers."""
