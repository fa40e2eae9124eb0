"""Renders the API's results for people: rich views for a terminal, and drawings of the DFSG."""
