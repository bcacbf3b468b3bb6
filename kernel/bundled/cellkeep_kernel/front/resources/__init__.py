"""What a fork does not copy: noting each kind at a checkpoint, and giving it back to a copy."""
