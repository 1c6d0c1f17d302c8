"""The four steps of Gen-ROTDA. Nothing here knows of bicycles, files or plots."""
