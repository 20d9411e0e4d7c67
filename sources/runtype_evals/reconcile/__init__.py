"""Makes the tables equal the API: what is stored, what to read next, and the loop between them."""
