"""The docks that label, train, review and classify tissue."""
