"""CPU ratios and accuracy, each side measured in the same run."""
