"""Which camera made a recording, and when it began. `placing` puts the other modules together."""
