"""Finding keys, references and times from names and values, where none are declared."""
