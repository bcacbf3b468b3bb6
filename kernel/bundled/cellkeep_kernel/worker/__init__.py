"""The process that runs blocks, and of which checkpoints are copies."""
