"""Keeping events until their labels come."""
