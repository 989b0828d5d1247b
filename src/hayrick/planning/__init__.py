"""From the settings to a plan: which model is evaluated on which dataset."""
