"""A look inside a model. `inspection.py` takes the values; `figure.py` and `page.py` show them."""
