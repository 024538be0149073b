"""Dividing labelled data: sets, folds and cuts, and the speakers and duplicates that must stay together."""
