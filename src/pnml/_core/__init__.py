"""Result records and the arithmetic on them."""
