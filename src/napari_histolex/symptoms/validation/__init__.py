"""How well a selection classifies patients that it has not seen."""
