"""Tables, named state changes and stored files. The database owns the work."""
