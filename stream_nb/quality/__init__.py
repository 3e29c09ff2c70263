"""How good the published predictions turned out to be."""
