"""The dashboard is the pages of creators and moderators, who are signed in."""
