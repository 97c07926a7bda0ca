"""Call the driver and look at the container, to collect evidence."""
