"""What the server does beside admission: it watches probed pods, and writes Events and counts."""
