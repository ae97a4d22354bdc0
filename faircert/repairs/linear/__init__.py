"""Choose numbers for each kind of person, at least cost, so that individual and group claims hold."""
