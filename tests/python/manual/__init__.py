"""The manual itself: its tutorial works, and its links lead somewhere."""
