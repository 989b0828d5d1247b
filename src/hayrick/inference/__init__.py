"""Send the pending requests, once each, and read the replies."""
