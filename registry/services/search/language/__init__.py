"""This package says what the words of an app or a wish mean, in each language that has a file in `words/`."""
