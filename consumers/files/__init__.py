"""Files as the source and sink of the pipeline."""
