"""The settings in `params.yaml`, and reading and writing that file."""
