"""Moved to `cofpv_protocol.output_folder`."""

from cofpv_protocol.output_folder import drafted, writing_to

__all__ = ["drafted", "writing_to"]
