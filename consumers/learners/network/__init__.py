"""Bayesian networks in the service."""
