"""Tables with keys and times: reading them, and finding how they hang together."""
