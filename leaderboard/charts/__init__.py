"""Plotly figures, as the plain JSON that static/js/charts.js draws."""
