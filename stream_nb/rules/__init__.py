"""Association rules over a sliding window of baskets, and tests of their changes."""
