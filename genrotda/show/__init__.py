"""How the notebooks show and save what they find."""
