"""Plotly figures. The `*_layout` modules hold their geometry, which the timeline draws too."""
