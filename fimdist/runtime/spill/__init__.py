"""What tasks write for later tasks: blocks of arrays, in memory or in a work folder."""
