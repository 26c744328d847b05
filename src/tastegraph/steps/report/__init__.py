"""Steps that draw figures and render pages."""
