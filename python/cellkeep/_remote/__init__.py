"""An executor that a server runs. None of this needs the C library, or Unix.

docs/internals/remote-protocol.md says what is sent. Whatever comes back is untrusted.
"""
