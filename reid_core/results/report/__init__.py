"""The pages that show a store. The report is them in one file, and the review app serves them."""
