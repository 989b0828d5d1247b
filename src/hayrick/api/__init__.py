"""The public functions. Each turns typed records into dicts or frames as its last step."""
