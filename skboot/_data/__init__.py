"""Users' data: tables of any library, their labels, and their rows."""
