"""Feature maps: from a table's typed columns to the numbers that a model is fitted on."""
