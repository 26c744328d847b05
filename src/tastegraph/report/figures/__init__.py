"""One module per figure job. Its `draw_figures(inputs, params)` yields (name, figure) pairs."""
