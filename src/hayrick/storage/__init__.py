"""The workspace's folders, the content-keyed store, and the reply log."""
