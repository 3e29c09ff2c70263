"""The `apriori` learner: baskets in, rule records and alerts out."""
