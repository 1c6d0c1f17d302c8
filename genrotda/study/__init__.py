"""What the notebooks share: the protocol, the experiment grid, scores and figures."""
