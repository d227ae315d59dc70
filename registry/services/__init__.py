"""What the registry does. Services own the transactions. Internal."""
