"""How clients and workers reach the master."""
