"""The gateway: routes, keys and limits. It loads no model."""
