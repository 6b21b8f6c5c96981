"""The dock that selects symptoms."""
