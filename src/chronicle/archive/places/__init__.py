"""Where work happened: the checkouts of a repository, deleted or not, and the copies of a file in them."""
