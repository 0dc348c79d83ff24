"""The routes, by subject. A module's `public`, `api` or `admin` router says which key it needs."""
