"""Jobs: the runners that start them, and the steps that send them."""
