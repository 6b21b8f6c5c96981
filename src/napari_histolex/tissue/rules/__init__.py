"""From a training set to class probabilities."""
