"""The HTTP interface: routes, keys and the server. The logic lives further down."""
