"""What is most worth asking a person: likely splits and wrong merges."""
