"""From a request to a list: eligibility, ranking, paging and reasons."""
