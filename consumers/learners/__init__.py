"""The learners as the service drives them."""
