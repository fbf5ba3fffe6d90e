"""One module for each agent. `core.agent.roster` lists them."""
