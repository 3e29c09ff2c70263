"""How a plugin's model is called and saved. The service and the contract test share it."""
