"""Figures, videos and tables of what agents see and how they learned."""
