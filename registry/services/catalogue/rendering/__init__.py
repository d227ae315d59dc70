"""This package renders a creator's text and graph as HTML and SVG of bounded size. `derived` stores the results."""
