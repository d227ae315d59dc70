"""The pages of creators and moderators, who are signed in."""
