"""The stream-nb service. Users reach it through the command line only."""
