"""The agents that carry out a plan's steps. `core.agent.graph` lists them."""
