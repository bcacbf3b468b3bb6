"""A Jupyter kernel for Python whose sessions can be checkpointed, restored and forked."""
