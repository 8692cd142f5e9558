"""How far a least-squares fit can be trusted."""
