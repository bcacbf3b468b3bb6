"""Tests of the bundled kernel, through jupyter_client."""
