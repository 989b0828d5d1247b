"""The workspace as git and DVC see it: its files, its archive and its past commits."""
