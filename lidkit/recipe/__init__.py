"""What the steps share: the work folder, its systems, and its folders of features and vectors."""
