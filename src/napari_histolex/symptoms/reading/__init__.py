"""From a sheet to patients, symptoms and classes."""
