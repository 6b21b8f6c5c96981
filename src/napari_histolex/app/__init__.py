"""What is open and what is running. It knows neither Qt nor napari."""
