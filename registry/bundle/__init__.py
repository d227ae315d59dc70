"""What an app is: its parts, limits and checks. Pure, with no I/O. Internal."""
