"""The trained networks that ship. Each is `NAME.keras`, beside its card `NAME.json`."""
