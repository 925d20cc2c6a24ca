"""A package, so that the server ends with these tests: even idle, it would slow the rest."""
