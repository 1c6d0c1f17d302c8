"""From files to the demand table."""
