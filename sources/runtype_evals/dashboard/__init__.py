"""A Streamlit page over the views. Needs the `dashboard` extra."""
