"""Moving bytes to and from devices."""
