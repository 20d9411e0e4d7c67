"""Makes the tables equal the API: what is held, what to read next, and the loop between them."""
