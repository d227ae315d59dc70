"""A registry and its clients say this of an app that waits for a moderator."""

HELD_WARNING = "The app is held for review: only you and the moderators see it until they approve it."
