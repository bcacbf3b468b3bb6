"""The process that speaks to clients, watches the worker and holds its checkpoints."""
