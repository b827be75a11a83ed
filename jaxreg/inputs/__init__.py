"""From what users hold to what the engine takes."""
