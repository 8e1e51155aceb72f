"""Free text: telling it from ids and categories, its part of the kernel, and how odd it is."""
