"""`type: river`: any of river's classifiers, regressors and anomaly detectors, from YAML."""
