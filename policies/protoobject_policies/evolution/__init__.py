"""Evolution strategies over an agent's flat parameter vector."""
