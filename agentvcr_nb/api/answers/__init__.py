"""The types of the answers. A text that comes from the run is masked, and cut to a length that can be shown.

Durations are in seconds, moments in seconds since 1970, and costs in US dollars.
"""
