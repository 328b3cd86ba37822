"""What each threshold would find, and what that would cost."""
