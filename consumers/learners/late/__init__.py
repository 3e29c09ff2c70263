"""Joining events to labels that come later."""
