"""What the service keeps, in SQLite or PostgreSQL. Each module has the queries for one kind of thing."""
