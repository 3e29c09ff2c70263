"""From probabilities to actions: calibration, losses, risks and the reject option."""
