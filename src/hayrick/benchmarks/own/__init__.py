"""The user's own material: documents, questions, and tasks written in Python."""
