"""The only place that calls z3, PuLP or HiGHS. Their answers guide a search; the checker decides."""
