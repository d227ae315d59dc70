"""This package has the rules and the state of sharing apps with phones and guests."""
