"""Where people stand: maps between the floors of cameras, and what places say of identity."""
