"""A session's checkpoints as a stream of bytes, and back. It is imported on first use.

The stream has a head in JSON, which says where the image fits; the checkpoints' descriptions,
pickled; the session's scratch files; and orders for the loader. The library encrypts it.
"""
